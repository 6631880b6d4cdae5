#include "analysis/compare/sample_overlap.h"

#include <math.h>

#include "analysis/compare/step.h"
#include "base/ratio.h"
#include "sample/walk.h"

/* Rounding errors below this would show in the last printed digit. */
#define NOISE 0.000005

/* One thread's share. */
struct comparison {
    char keep_neighbours_apart[PK_CACHE_LINE_NBYTES];
    const struct pk_sample_overlap_options *options;
    pk_overlap_rows rows;
    struct pk_sink scratch;
    struct pk_sample_overlap whole;
    struct pk_function_overlap function;
    double distance; /* between the function's two distributions, from 0 to 2 */
};

static void count_members(struct pk_sharing *sharing, bool in_base, bool in_test, uint64_t count)
{
    if (!in_base && !in_test)
        return;
    sharing->either += count;
    *(in_base && in_test ? &sharing->common : &sharing->unique[in_test]) += count;
}

static void add_sharing(struct pk_sharing *sum, struct pk_sharing added)
{
    sum->common = pk_saturating_sum(sum->common, added.common);
    sum->either = pk_saturating_sum(sum->either, added.either);
    for (size_t side = 0; side < 2; side++)
        sum->unique[side] = pk_saturating_sum(sum->unique[side], added.unique[side]);
}

/* A side that lacks the block has a count of 0. If it is hot, it stands for nblocks. */
static void compare_block(struct comparison *c, uint64_t base, uint64_t test, bool is_matched,
                          uint64_t nblocks)
{
    const uint64_t *hot_counts = c->options->hot_counts;
    add_sharing(&c->function.samples,
                (struct pk_sharing){PK_MIN(base, test),
                                    PK_MAX(base, test),
                                    {is_matched ? 0 : base, is_matched ? 0 : test}});
    c->distance += fabs(pk_share(base, c->function.sums[0]) - pk_share(test, c->function.sums[1]));
    count_members(&c->whole.hot_blocks, base >= hot_counts[0], test >= hot_counts[1], nblocks);
}

static void compare_unmatched(struct comparison *c, const struct pk_node *node, size_t side)
{
    if (!node)
        return;
    struct pk_blocks blocks = {0};
    pk_gather_blocks(&blocks, &node->samples, c->options->hot_counts[side]);
    compare_block(c, side ? 0 : blocks.sum, side ? blocks.sum : 0, false, blocks.nhot);
}

PK_NEVER_INLINE static void compare_bodies(struct comparison *c, const struct pk_counts *base,
                                           const struct pk_counts *test)
{
    for (struct pk_step step = pk_step_counts(base, test); pk_step_on(&step);) {
        const struct pk_count *a = step.at[0];
        const struct pk_count *b = step.at[1];
        if ((a && a->function == PK_THE_LINE_ITSELF) || (b && b->function == PK_THE_LINE_ITSELF))
            compare_block(c, a ? a->count : 0, b ? b->count : 0, a && b, 1);
    }
}

/* Either node may be NULL. Returns whether they match. */
static bool compare_nodes(struct comparison *c, struct pk_node *base, struct pk_node *test)
{
    if (!base || !test ||
        (c->options->minds_checksums && pk_checksums_differ(&base->samples, &test->samples))) {
        compare_unmatched(c, base, 0);
        compare_unmatched(c, test, 1);
        return false;
    }
    compare_bodies(c, &base->samples.body, &test->samples.body);
    struct pk_step step = pk_step_children(&base->samples.inlinees, &test->samples.inlinees);
    while (pk_step_on(&step))
        compare_nodes(c, pk_step_child(&step, 0), pk_step_child(&step, 1));
    return true;
}

/* Rounding depends on the order of a sum, so its term of the similarity is written, to be added
 * later. */
PK_NEVER_INLINE static bool compare_function(struct comparison *c, struct pk_node *base,
                                             struct pk_node *test, struct pk_sink *terms)
{
    struct pk_function_overlap *function = &c->function;
    *function = (struct pk_function_overlap){.contexts = {base, test}};
    double weights[2];
    bool is_hot[2];
    for (size_t side = 0; side < 2; side++) {
        struct pk_blocks blocks = {0};
        if (function->contexts[side])
            pk_gather_blocks(&blocks, &function->contexts[side]->samples, 0);
        function->sums[side] = blocks.sum;
        function->max_counts[side] = blocks.max_count;
        weights[side] = pk_share(blocks.sum, c->whole.sums[side]);
        is_hot[side] = function->contexts[side] && blocks.max_count >= c->options->hot_counts[side];
    }
    c->distance = 0;
    double within = compare_nodes(c, base, test) ? 1 - c->distance / 2 : 0;
    function->similarity = within < NOISE ? 0 : within * (1 - fabs(weights[0] - weights[1]));

    double term = function->similarity * (weights[0] + weights[1]) / 2;
    pk_put(terms, &term, sizeof term);
    add_sharing(&c->whole.samples, function->samples);
    count_members(&c->whole.functions, base, test, 1);
    count_members(&c->whole.hot_functions, is_hot[0], is_hot[1], 1);
    if (!c->options->selects || !c->options->selects(c->options->context, function, &c->scratch))
        return !c->scratch.errnum;
    return PK_VEC_PUSH(&c->rows, *function);
}

static struct pk_node *if_sampled(struct pk_node *context)
{
    return context && context->samples.exist ? context : NULL;
}

static bool compare_contexts(void *comparisons, struct pk_walker *walk, struct pk_visit visit)
{
    struct pk_node *base = visit.node;
    struct pk_node *test = visit.other;
    bool ok = true;
    if (if_sampled(base) || if_sampled(test))
        ok = compare_function((struct comparison *)comparisons + walk->thread, if_sampled(base),
                              if_sampled(test), &walk->out);
    struct pk_children none = {0};
    struct pk_step step =
        pk_step_children(base ? &base->callees : &none, test ? &test->callees : &none);
    while (ok && pk_step_on(&step))
        ok = pk_visit_later(walk, pk_step_child(&step, 0), pk_step_child(&step, 1));
    return ok;
}

static uint64_t function_of(const void *context, struct pk_node *base)
{
    (void)context;
    return base->function;
}

static void add_share(struct pk_sample_overlap *whole, const struct pk_sample_overlap *share)
{
    add_sharing(&whole->samples, share->samples);
    add_sharing(&whole->functions, share->functions);
    add_sharing(&whole->hot_functions, share->hot_functions);
    add_sharing(&whole->hot_blocks, share->hot_blocks);
}

bool pk_sample_overlap(struct pk_sample_profile *base, struct pk_sample_profile *test,
                       const struct pk_sample_overlap_options *options,
                       struct pk_sample_overlap *whole, pk_overlap_rows *rows)
{
    *whole = (struct pk_sample_overlap){0};
    unsigned nthreads = 1;
    for (size_t side = 0; side < 2; side++) {
        struct pk_sample_profile *profile = side ? test : base;
        unsigned worthwhile = pk_sample_threads(profile);
        nthreads = PK_MAX(nthreads, worthwhile);
        if (!pk_sum_blocks_on(worthwhile, &profile->root, &whole->sums[side]) ||
            !pk_sort_bases(&profile->root, worthwhile, function_of, NULL))
            return false;
    }
    if (!whole->sums[0] || !whole->sums[1])
        return true;
    struct comparison *shares = calloc(nthreads, sizeof *shares);
    if (!shares)
        return false;
    for (size_t i = 0; i < nthreads; i++)
        shares[i] =
            (struct comparison){.options = options, .scratch = PK_MEMORY_SINK, .whole = *whole};
    struct pk_sink terms;
    bool ok = pk_walk_tree(nthreads, (struct pk_visit){.node = &base->root, .other = &test->root},
                           compare_contexts, shares, &terms);
    for (size_t offset = 0; offset < terms.used; offset += sizeof(double)) {
        double term;
        memcpy(&term, terms.buffer + offset, sizeof term);
        whole->similarity += term;
    }
    if (whole->similarity > 1 - NOISE)
        whole->similarity = 1;
    for (size_t i = 0; i < nthreads; i++) {
        add_share(whole, &shares[i].whole);
        ok = ok && PK_VEC_APPEND(rows, shares[i].rows.items, shares[i].rows.count);
        free(shares[i].rows.items);
        pk_sink_free(&shares[i].scratch);
    }
    pk_sink_free(&terms);
    free(shares);
    return ok;
}
