#include "analysis/compare/sample_overlap.h"

#include <math.h>

#include "analysis/compare/step.h"
#include "base/ratio.h"
#include "base/threads.h"

/* Rounding errors below this would show in the last printed digit. */
#define NOISE 0.000005

struct comparison {
    const struct pk_sample_overlap_options *options;
    struct pk_node *roots[2];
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

PK_NEVER_INLINE static void compare_function(struct comparison *c, struct pk_node *base,
                                             struct pk_node *test)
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

    c->whole.similarity += function->similarity * (weights[0] + weights[1]) / 2;
    add_sharing(&c->whole.samples, function->samples);
    count_members(&c->whole.functions, base, test, 1);
    count_members(&c->whole.hot_functions, is_hot[0], is_hot[1], 1);
    if (c->options->on_function)
        c->options->on_function(c->options->context, function);
}

static struct pk_node *if_sampled(struct pk_node *context)
{
    return context && context->samples.exist ? context : NULL;
}

static void compare_contexts(struct comparison *c, struct pk_node *base, struct pk_node *test)
{
    if (if_sampled(base) || if_sampled(test))
        compare_function(c, if_sampled(base), if_sampled(test));
    struct pk_children none = {0};
    struct pk_step step =
        pk_step_children(base ? &base->callees : &none, test ? &test->callees : &none);
    while (pk_step_on(&step))
        compare_contexts(c, pk_step_child(&step, 0), pk_step_child(&step, 1));
}

static void sort_contexts(struct pk_node *top)
{
    pk_sort_children(&top->callees, pk_compare_children);
    for (size_t i = 0; i < top->callees.count; i++)
        sort_contexts(pk_walk_to(&top->callees, i));
}

/* What can be done for each profile alone, and so on a core of its own. */
static void prepare(void *context, unsigned side)
{
    struct comparison *c = context;
    c->whole.sums[side] = pk_sum_of_blocks(c->roots[side]);
    sort_contexts(c->roots[side]);
}

struct pk_sample_overlap pk_sample_overlap(struct pk_sample_profile *base,
                                           struct pk_sample_profile *test,
                                           const struct pk_sample_overlap_options *options)
{
    struct comparison c = {.options = options, .roots = {&base->root, &test->root}};
    pk_run_threads(2, prepare, &c);
    if (c.whole.sums[0] && c.whole.sums[1])
        compare_contexts(&c, &base->root, &test->root);
    if (c.whole.similarity > 1 - NOISE)
        c.whole.similarity = 1;
    return c.whole;
}
