/*
 * grouping.c - from edges by call stack to edges by context.
 *
 * Counting knows only call instructions. Their inlined frames are looked up here, once for each
 * distinct stack, and not once for each sample.
 */
#include "base/threads.h"
#include "gen/unsymbolized/context_finder.h"
#include "gen/unsymbolized/unsymbolized.h"

struct grouping {
    struct pk_unsymbolized *unsymbolized;
    const struct pk_stacks *stacks;
    pk_edge_list ranges, branches; /* by stack */
    struct pk_edge_table grouped_ranges, grouped_branches;
    struct pk_edge_queue range_queue, branch_queue;
    pk_frame_list calls;
    struct pk_context_finder finder;
    bool is_described; /* every call of the current stack has a line */
};

static struct pk_error *read_sources(const struct grouping *g)
{
    const struct pk_binary *binary = g->unsymbolized->scopes->binary;
    for (size_t i = 0; i < g->stacks->stacks.count; i++)
        if (g->stacks->stacks.items[i].call != PK_UNKNOWN_CALL)
            pk_want_sources(binary, g->stacks->stacks.items[i].call,
                            g->stacks->stacks.items[i].call);
    for (size_t i = 0; i < g->ranges.count; i++)
        pk_want_sources(binary, g->ranges.items[i].from, g->ranges.items[i].to);
    for (size_t i = 0; i < g->branches.count; i++)
        pk_want_sources(binary, g->branches.items[i].from, g->branches.items[i].from);
    return pk_read_sources(g->unsymbolized->scopes);
}

/*
 * The group of an instruction under the current stack. Its scope remembers that until the next
 * stack.
 */
static uint32_t group_at(struct grouping *g, uint32_t instruction)
{
    struct pk_scopes *scopes = g->unsymbolized->scopes;
    struct pk_scope *scope = scopes->sources[instruction].scope;
    if (!scope || !g->is_described)
        return 0;
    struct pk_node *context = pk_known_node(scopes, scope);
    if (context)
        return context->index;
    context = pk_keep_node(scopes, scope, pk_context_for(&g->finder, scope));
    uint32_t group = pk_group_of_context(g->unsymbolized, context);
    if (pk_finder_allocated(&g->finder, group) && context && scope->is_inlined)
        context->samples.attributes |= PK_WAS_INLINED;
    return group;
}

static bool share_a_context(struct grouping *g, struct pk_scope *a, struct pk_scope *b)
{
    return a && b && (a == b || pk_site_of(&g->finder, a) == pk_site_of(&g->finder, b));
}

/* A range is cut wherever it enters or leaves inlined code. */
static void group_by_lines(struct grouping *g, struct pk_edge_slice ranges,
                           struct pk_edge_slice branches)
{
    struct pk_scopes *scopes = g->unsymbolized->scopes;
    const struct pk_source_line *sources = scopes->sources;
    pk_forget_nodes(scopes);
    g->finder.callers.count = 0;
    g->is_described = true;
    for (size_t i = 0; i < g->calls.count && g->is_described; i++) {
        const struct pk_source_line *call = &sources[g->calls.items[i]];
        g->is_described = call->scope;
        if (call->scope)
            pk_add_caller(&g->finder, call->scope, pk_location_of(scopes, call));
    }
    for (const struct pk_edge *range = ranges.items; range < ranges.items + ranges.count; range++) {
        for (uint32_t first = range->from, last = first; last <= range->to; last++) {
            if (last < range->to &&
                share_a_context(g, sources[last].scope, sources[last + 1].scope))
                continue;
            pk_edge_add(&g->grouped_ranges, group_at(g, first), first, last, range->count);
            first = last + 1;
        }
    }
    for (const struct pk_edge *edge = branches.items; edge < branches.items + branches.count;
         edge++)
        pk_edge_add(&g->grouped_branches, group_at(g, edge->from), edge->from, edge->to,
                    edge->count);
}

/*
 * With probes, a group is the stack itself, once recursion is compressed and its depth is limited.
 */
static void group_by_calls(struct grouping *g, struct pk_edge_slice ranges,
                           struct pk_edge_slice branches)
{
    struct pk_depth_limits limits = g->unsymbolized->options->limits;
    int64_t max_ncalls = g->unsymbolized->options->max_ncalls;
    if (max_ncalls >= 0 && (limits.nframes < 0 || max_ncalls < limits.nframes))
        limits.nframes = max_ncalls;
    pk_shorten_frames(&g->calls, limits);
    uint32_t group = 0;
    for (size_t i = 0; i < g->calls.count; i++)
        group = pk_push_call(&g->unsymbolized->stacks, group, (uint32_t)g->calls.items[i]);
    pk_finder_allocated(&g->finder, !g->unsymbolized->stacks.numbers.out_of_memory);
    for (const struct pk_edge *edge = ranges.items; edge < ranges.items + ranges.count; edge++)
        pk_edge_enqueue(&g->grouped_ranges, &g->range_queue, group, edge->from, edge->to,
                        edge->count);
    for (const struct pk_edge *edge = branches.items; edge < branches.items + branches.count;
         edge++)
        pk_edge_enqueue(&g->grouped_branches, &g->branch_queue, group, edge->from, edge->to,
                        edge->count);
}

struct finishing {
    struct pk_edge_table *table;
    pk_edge_list *list;
    bool ok;
};

static struct pk_error *finish_one(void *context, unsigned thread, size_t index)
{
    (void)thread;
    struct finishing *job = (struct finishing *)context + index;
    job->ok = pk_edges_finish(job->table, job->list);
    return NULL;
}

/* Sorts a table of ranges and one of branches, side by side. */
static bool finish_both(struct grouping *g, struct finishing ranges, struct finishing branches)
{
    struct finishing jobs[] = {ranges, branches};
    pk_for_each(g->unsymbolized->scopes->binary->options.nthreads, 2, finish_one, jobs);
    return pk_finder_allocated(&g->finder, jobs[0].ok && jobs[1].ok);
}

struct pk_error *pk_group_edges(struct pk_unsymbolized *unsymbolized,
                                struct pk_sample_counts *counts)
{
    struct grouping g = {
        unsymbolized, &counts->stacks,
        .finder = {unsymbolized->scopes, unsymbolized->profile, unsymbolized->options->limits}};
    bool has_probes = unsymbolized->scopes->binary->probes_object;
    bool ok = finish_both(&g, (struct finishing){&counts->ranges, &g.ranges},
                          (struct finishing){&counts->branches, &g.branches});
    if (ok && !has_probes)
        g.finder.err = read_sources(&g);
    for (struct pk_edge_group stack = {0}; pk_next_group(&g.ranges, &g.branches, &stack);) {
        if (!pk_finder_allocated(&g.finder, pk_list_calls(g.stacks, stack.number, &g.calls)))
            break;
        if (has_probes)
            group_by_calls(&g, stack.ranges, stack.branches);
        else
            group_by_lines(&g, stack.ranges, stack.branches);
    }
    pk_edge_flush(&g.grouped_ranges, &g.range_queue);
    pk_edge_flush(&g.grouped_branches, &g.branch_queue);
    free(g.ranges.items);
    free(g.branches.items);
    free(g.calls.items);
    finish_both(&g, (struct finishing){&g.grouped_ranges, &unsymbolized->ranges},
                (struct finishing){&g.grouped_branches, &unsymbolized->branches});
    return pk_context_finder_close(&g.finder);
}
