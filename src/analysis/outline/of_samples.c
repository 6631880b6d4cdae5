/*
 * of_samples.c - the outline of a sample profile: its contexts and inlinees as one tree.
 *
 * A nested profile may repeat each inlinee, with all inlined into it, in its function's base
 * profile. The tree keeps the inlinee, which says more, and takes it out of the base again. Each
 * repeat is a direct inlinee of exactly one base, since its caller is a base or was copied to one.
 */
#include "analysis/outline/outline.h"
#include "analysis/outline/repeats.h"
#include "sample/sums.h"

/* A filter may have dropped the base profile, and then the inlinee is all there is. */
static bool is_repeated(const struct pk_outline *outline, const struct pk_node *inlinee)
{
    return inlinee->samples.attributes & PK_DUPLICATED_INTO_BASE &&
           pk_find_child(&outline->profile->samples->root.callees, 0, inlinee->function);
}

/* The context that a line's call leads to, if that has samples. */
static const struct pk_samples *context_of(const struct pk_node *node, struct pk_count call)
{
    const struct pk_node *callee = pk_find_child(&node->callees, call.location, call.function);
    return callee && callee->samples.exist ? &callee->samples : NULL;
}

/*
 * How much of the line at an index only stands for calls. Nesting takes the calls to contexts out
 * of the caller, and so do the views, or a function's weight would depend on the layout. A call's
 * probe repeats the count of its block, so with probes all calls go, and any two layouts agree.
 */
static uint64_t calls_within(const struct pk_node *node, size_t index, bool takes_all)
{
    const struct pk_counts *body = &node->samples.body;
    struct pk_count line = body->items[index];
    uint64_t ncalls = 0;
    for (size_t i = index + 1; i < body->count && body->items[i].location == line.location; i++)
        if (takes_all || context_of(node, body->items[i]))
            ncalls = pk_saturating_sum(ncalls, body->items[i].count);
    return PK_MIN(ncalls, line.count);
}

static bool has_probes(const struct pk_outline *outline)
{
    return outline->profile->samples->kind.is_probe_based;
}

/*
 * The weight of a node without its inlinees. A total weighs each line by the size of its code, so
 * it follows time better than the sum of the lines does. That sum serves where no total is left.
 */
static uint64_t own_weight(const struct pk_outline *outline, const struct pk_node *node)
{
    const struct pk_samples *samples = &node->samples;
    uint64_t rest = samples->total;
    for (size_t i = 0; i < samples->inlinees.count; i++)
        rest -= PK_MIN(rest, samples->inlinees.items[i]->samples.total);
    if (rest && !has_probes(outline) && !node->callees.count)
        return rest;
    uint64_t sum = 0;
    for (size_t i = 0; i < samples->body.count; i++) {
        if (samples->body.items[i].function != PK_THE_LINE_ITSELF)
            continue;
        uint64_t ncalls = calls_within(node, i, has_probes(outline));
        rest -= PK_MIN(rest, ncalls);
        sum = pk_saturating_sum(sum, samples->body.items[i].count - ncalls);
    }
    return rest ? rest : sum;
}

/*
 * By lines, a context that no branch entered was inlined, and its caller got the count of its first
 * line as a call. That line may well be in a loop, so the call is left out.
 */
static bool is_inferred(const struct pk_node *node, struct pk_count call)
{
    const struct pk_samples *context = context_of(node, call);
    return context && !context->head;
}

/* Without the probes of calls, and without inferred calls. False if memory runs out. */
static bool add_lines(struct pk_outline *outline, struct pk_outline_function *function,
                      const struct pk_node *node, struct pk_backlog *backlog)
{
    const struct pk_counts *body = &node->samples.body;
    struct pk_tally tally = pk_deferring_tally(backlog, node);
    struct pk_counts kept = {.items = calloc(body->count + 1, sizeof *kept.items)};
    if (!kept.items)
        return false;
    for (size_t start = 0, end; start < body->count; start = end) {
        end = pk_counts_end_of(body, start, body->items[start].location);
        struct pk_count *line = &kept.items[kept.count];
        for (size_t i = start; i < end; i++) {
            struct pk_count item = body->items[i];
            if (item.function == PK_THE_LINE_ITSELF && has_probes(outline))
                item.count -= calls_within(node, i, true);
            if (has_probes(outline) || !is_inferred(node, item))
                kept.items[kept.count++] = item;
            else if (body->items[start].function == PK_THE_LINE_ITSELF)
                line->count -= PK_MIN(line->count, item.count);
        }
        bool has_count =
            body->items[start].function == PK_THE_LINE_ITSELF && body->items[start].count;
        if (has_count && !line->count)
            memmove(line, line + 1, (size_t)(kept.items + --kept.count - line) * sizeof *line);
    }
    pk_counts_add(&function->lines, &kept, &tally);
    free(kept.items);
    return !tally.out_of_memory;
}

static bool add_node(struct pk_outline *outline, struct pk_branch *parent, struct pk_node *node,
                     bool is_repeat, struct pk_backlog *backlog)
{
    const struct pk_samples *samples = &node->samples;
    struct pk_outline_function *function = pk_outline_enter(outline, node->function);
    bool is_inlined = !node->caller || (parent->function && samples->attributes & PK_WAS_INLINED);
    struct pk_branch *branch =
        function ? pk_add_branch(
                       &outline->tree,
                       (struct pk_branch){
                           function, parent, .site = parent->function ? node->location : PK_NO_SITE,
                           .self.count = own_weight(outline, node), .is_inlined = is_inlined})
                 : NULL;
    if (!branch)
        return false;
    node->index = branch->number;
    function->is_profiled |= samples->exist;
    /* Of several checksums, this takes one that does not depend on their order. */
    function->checksum = PK_MAX(function->checksum, samples->checksum);
    outline->reach.ncontexts += node->caller && samples->exist;
    bool ok =
        !outline->options.with_lines || is_repeat || add_lines(outline, function, node, backlog);
    for (size_t i = 0; ok && i < samples->inlinees.count; i++)
        ok = add_node(outline, branch, samples->inlinees.items[i],
                      is_repeat || is_repeated(outline, samples->inlinees.items[i]), backlog);
    for (size_t i = 0; ok && i < node->callees.count; i++)
        ok = add_node(outline, branch, pk_walk_to(&node->callees, i), false, backlog);
    return ok;
}

static void take_out(struct pk_outline *outline, const struct pk_node *copy,
                     const struct pk_node *inlinee)
{
    if (!copy)
        return;
    uint64_t *count = &outline->tree.branches.items[copy->index]->self.count;
    uint64_t repeated = own_weight(outline, inlinee);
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
    struct pk_backlog backlog = {.arena = &outline->tree.arena};
    bool ok = pk_restore_repeat_marks(profile);
    for (size_t i = 0; ok && i < bases->count; i++)
        ok = add_node(outline, outline->tree.branches.items[0], bases->items[i], false, &backlog);
    if (!pk_settle_backlog(&backlog, NULL) || !ok)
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
