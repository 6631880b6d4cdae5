/*
 * of_samples.c - the outline of a sample profile: its contexts and inlinees as one tree.
 *
 * A nested profile may repeat each inlinee, with all inlined into it, in its function's base
 * profile. The tree keeps the inlinee, which says more, and takes it out of the base again. Each
 * repeat is a direct inlinee of exactly one base, since its caller is a base or was copied to one.
 */
#include "analysis/outline/outline.h"
#include "analysis/outline/repeats.h"

/* A filter may have dropped the base profile, and then the inlinee is all there is. */
static bool is_repeated(const struct pk_outline *outline, const struct pk_node *inlinee)
{
    return inlinee->samples.attributes & PK_DUPLICATED_INTO_BASE &&
           pk_find_child(&outline->profile->samples->root.callees, 0, inlinee->function);
}

/*
 * The weight of a node without its inlinees. A total weighs each line by the size of its code, so
 * it follows time better than the sum of the lines does. That sum serves where no total is left.
 */
static uint64_t own_weight(const struct pk_samples *samples)
{
    uint64_t rest = samples->total;
    for (size_t i = 0; i < samples->inlinees.count; i++)
        rest -= PK_MIN(rest, samples->inlinees.items[i]->samples.total);
    if (rest)
        return rest;
    for (size_t i = 0; i < samples->body.count; i++)
        if (samples->body.items[i].function == PK_THE_LINE_ITSELF)
            rest = pk_saturating_sum(rest, samples->body.items[i].count);
    return rest;
}

static bool add_node(struct pk_outline *outline, struct pk_branch *parent, struct pk_node *node,
                     bool is_repeat)
{
    const struct pk_samples *samples = &node->samples;
    struct pk_outline_function *function = pk_outline_enter(outline, node->function);
    bool is_inlined = !node->caller || (parent->function && samples->attributes & PK_WAS_INLINED);
    struct pk_branch *branch =
        function ? pk_add_branch(&outline->tree,
                                 (struct pk_branch){
                                     function, parent,
                                     .site = parent->function ? node->location : PK_NO_SITE,
                                     .self.count = own_weight(samples), .is_inlined = is_inlined})
                 : NULL;
    if (!branch)
        return false;
    node->index = branch->number;
    function->is_profiled |= samples->exist;
    /* Of several checksums, this takes one that does not depend on their order. */
    function->checksum = PK_MAX(function->checksum, samples->checksum);
    outline->reach.ncontexts += node->caller && samples->exist;
    struct pk_tally tally = {&outline->tree.arena, 1};
    if (outline->options.with_lines && !is_repeat)
        pk_counts_add(&function->lines, &samples->body, &tally);
    bool ok = !tally.out_of_memory;
    for (size_t i = 0; ok && i < samples->inlinees.count; i++)
        ok = add_node(outline, branch, samples->inlinees.items[i],
                      is_repeat || is_repeated(outline, samples->inlinees.items[i]));
    for (size_t i = 0; ok && i < node->callees.count; i++)
        ok = add_node(outline, branch, pk_walk_to(&node->callees, i), false);
    return ok;
}

static void take_out(struct pk_outline *outline, const struct pk_node *copy,
                     const struct pk_node *inlinee)
{
    if (!copy)
        return;
    uint64_t *count = &outline->tree.branches.items[copy->index]->self.count;
    uint64_t repeated = own_weight(&inlinee->samples);
    *count -= PK_MIN(*count, repeated);
    for (size_t i = 0; i < inlinee->samples.inlinees.count; i++) {
        const struct pk_node *inner = inlinee->samples.inlinees.items[i];
        take_out(outline, pk_find_child(&copy->samples.inlinees, inner->location, inner->function),
                 inner);
    }
}

static bool enter_symbols(struct pk_outline *outline)
{
    pk_name_list symbols = {0};
    bool ok = pk_sample_sorted_symbols(outline->profile->samples, &symbols);
    for (size_t i = 0; ok && i < symbols.count; i++) {
        struct pk_outline_function *function = pk_outline_enter(outline, symbols.items[i]->md5);
        if (function)
            function->name = symbols.items[i];
        ok = function != NULL;
    }
    free((void *)symbols.items);
    return ok;
}

bool pk_outline_samples(struct pk_outline *outline)
{
    struct pk_sample_profile *profile = outline->profile->samples;
    const struct pk_children *bases = &profile->root.callees;
    if (!pk_restore_repeat_marks(profile))
        return false;
    for (size_t i = 0; i < bases->count; i++)
        if (!add_node(outline, outline->tree.branches.items[0], bases->items[i], false))
            return false;
    for (size_t i = 0; i < bases->count; i++) {
        const struct pk_children *inlinees = &bases->items[i]->samples.inlinees;
        for (size_t j = 0; j < inlinees->count; j++)
            if (is_repeated(outline, inlinees->items[j]))
                take_out(outline, pk_find_child(bases, 0, inlinees->items[j]->function),
                         inlinees->items[j]);
    }
    /* The list of symbols may leave out the functions that have samples. */
    outline->reach.nfunctions = profile->symbols.count;
    for (size_t i = 0; profile->symbols.count && i < outline->functions.count; i++)
        outline->reach.nfunctions +=
            !pk_map_get(&profile->symbols, outline->functions.items[i]->md5);
    return !outline->options.with_idle || enter_symbols(outline);
}
