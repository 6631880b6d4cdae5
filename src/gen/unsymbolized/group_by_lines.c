/*
 * group_by_lines.c - from edges by call stack to edges by context.
 *
 * Counting knows only call instructions. Their inlined frames are looked up here, once for each
 * distinct stack, and not once for each sample. Threads take neighbouring stacks, and list the
 * edges under their new groups. Those lists are gathered at the end.
 */
#include "gen/unsymbolized/context_finder.h"
#include "gen/unsymbolized/marks.h"
#include "gen/unsymbolized/unsymbolized.h"

enum { STACKS_PER_TASK = 128 };

struct grouper {
    struct pk_context_finder finder;
    pk_frame_list calls;
    bool is_described;                /* every call of the current stack has a line */
    struct pk_map contexts;           /* by scope, under the current stack */
    PK_VEC(struct pk_keyed) numbered; /* the groups that this thread made, and their contexts */
    pk_edge_list ranges, branches;
};

struct grouping {
    const struct pk_sample_sums *sums;
    struct grouper *groupers; /* one for each thread */
    atomic_uint ngroups;
};

static struct pk_error *read_sources(struct pk_scopes *scopes, const struct pk_sample_sums *sums)
{
    const struct pk_binary *binary = scopes->binary;
    atomic_uchar *marks =
        pk_mark_code(binary, &sums->stacks, &sums->lists[PK_RANGES], &sums->lists[PK_BRANCHES]);
    if (!marks)
        return pk_error_nomem();
    for (size_t i = 0; i < binary->ranges.count; i++)
        if (marks[i] & (PK_IS_LEFT | PK_HAS_RUN))
            ((struct pk_code_range *)binary->ranges.items[i].pointer)->is_wanted = true;
    free((void *)marks);
    return pk_read_sources(scopes);
}

/* The group of an instruction under the current stack. */
static uint32_t group_at(struct grouping *g, struct grouper *t, uint32_t instruction)
{
    const struct pk_scope *scope = t->finder.scopes->sources[instruction].scope;
    if (!scope || !t->is_described)
        return 0;
    const struct pk_node *known = pk_map_get(&t->contexts, (uintptr_t)scope);
    if (known)
        return known->index;
    struct pk_node *context = pk_context_for(&t->finder, scope);
    if (!context)
        return 0;
    pk_spin_lock(&context->samples.lock);
    bool is_new = !context->index;
    if (is_new)
        context->index = ++g->ngroups;
    context->samples.exist = true;
    context->samples.attributes |= scope->is_inlined ? PK_WAS_INLINED : 0;
    pk_spin_unlock(&context->samples.lock);
    if (is_new)
        pk_finder_allocated(
            &t->finder, PK_VEC_PUSH(&t->numbered,
                                    (struct pk_keyed){.key = context->index, .pointer = context}));
    pk_finder_allocated(&t->finder, pk_map_add(&t->contexts, (uintptr_t)scope, context));
    return context->index;
}

/* Whether they were inlined through the same calls, whatever function each is. */
static bool share_a_context(const struct pk_scope *a, const struct pk_scope *b)
{
    if (!a || !b)
        return false;
    for (; a != b && a->caller && b->caller; a = a->caller, b = b->caller)
        if (a->call != b->call || a->caller->function != b->caller->function)
            return false;
    return a->caller == b->caller;
}

static void find_callers(struct grouper *t)
{
    const struct pk_scopes *scopes = t->finder.scopes;
    pk_map_clear(&t->contexts);
    pk_drop_callers(&t->finder);
    t->is_described = true;
    for (size_t i = 0; i < t->calls.count && t->is_described; i++) {
        const struct pk_source_line *call = &scopes->sources[t->calls.items[i]];
        t->is_described = call->scope;
        if (call->scope)
            pk_add_caller(&t->finder, call->scope, pk_location_of(scopes, call));
    }
}

/* A range is cut wherever it enters or leaves inlined code. */
static void group_edges(struct grouping *g, struct grouper *t, const struct pk_group_walk *stack)
{
    const struct pk_source_line *sources = t->finder.scopes->sources;
    for (size_t i = 0; i < stack->ranges.count; i++) {
        const struct pk_edge *range = &stack->ranges.items[i];
        for (uint32_t first = range->from, last = first; last <= range->to; last++) {
            if (last < range->to && share_a_context(sources[last].scope, sources[last + 1].scope))
                continue;
            struct pk_edge piece = pk_edge(group_at(g, t, first), first, last, range->count);
            pk_finder_allocated(&t->finder, PK_VEC_PUSH(&t->ranges, piece));
            first = last + 1;
        }
    }
    for (size_t i = 0; i < stack->branches.count; i++) {
        struct pk_edge branch = stack->branches.items[i];
        branch.group = group_at(g, t, branch.from);
        pk_finder_allocated(&t->finder, PK_VEC_PUSH(&t->branches, branch));
    }
}

static struct pk_error *group_stacks(void *context, unsigned thread, struct pk_range stacks)
{
    struct grouping *g = context;
    struct grouper *t = &g->groupers[thread];
    const pk_edge_list *lists = g->sums->lists;
    struct pk_group_walk stack =
        pk_walk_groups(&lists[PK_RANGES], &lists[PK_BRANCHES], stacks.start, stacks.end);
    while (
        pk_next_group(&stack) &&
        pk_finder_allocated(&t->finder, pk_list_calls(&g->sums->stacks, stack.number, &t->calls))) {
        find_callers(t);
        group_edges(g, t, &stack);
    }
    return pk_take_failure(&t->finder);
}

static bool gather(const struct grouping *g, unsigned nthreads,
                   struct pk_unsymbolized *unsymbolized)
{
    if (!PK_VEC_RESERVE(&unsymbolized->contexts, g->ngroups))
        return false;
    unsymbolized->contexts.count = g->ngroups;
    struct pk_edge_array ranges[PK_MAX_THREADS];
    struct pk_edge_array branches[PK_MAX_THREADS];
    for (unsigned i = 0; i < nthreads; i++) {
        const struct grouper *t = &g->groupers[i];
        ranges[i] = (struct pk_edge_array){.items = t->ranges.items, .count = t->ranges.count};
        branches[i] =
            (struct pk_edge_array){.items = t->branches.items, .count = t->branches.count};
        for (size_t j = 0; j < t->numbered.count; j++)
            unsymbolized->contexts.items[t->numbered.items[j].key - 1] =
                t->numbered.items[j].pointer;
    }
    return pk_gather_edges(ranges, nthreads, nthreads, &unsymbolized->ranges) &&
           pk_gather_edges(branches, nthreads, nthreads, &unsymbolized->branches);
}

struct pk_error *pk_group_by_lines(struct pk_unsymbolized *unsymbolized,
                                   struct pk_sample_sums *sums)
{
    struct pk_error *err = read_sources(unsymbolized->scopes, sums);
    if (err)
        return err;
    unsigned nthreads = unsymbolized->scopes->binary->options.nthreads;
    if (!pk_sample_prepare_threads(unsymbolized->profile, nthreads))
        return pk_error_nomem();
    struct grouping g = {.sums = sums, .groupers = calloc(nthreads, sizeof *g.groupers)};
    if (!g.groupers)
        return pk_error_nomem();
    for (unsigned i = 0; i < nthreads; i++)
        pk_start_finder(&g.groupers[i].finder, unsymbolized, i);
    err = pk_for_ranges(nthreads, sums->stacks.stacks.count + 1, STACKS_PER_TASK, group_stacks, &g);
    for (size_t i = 0; i < PK_NCOUNT_TABLES; i++) {
        free(sums->lists[i].items);
        sums->lists[i] = (pk_edge_list){0};
    }
    if (!err && !gather(&g, nthreads, unsymbolized))
        err = pk_error_nomem();
    for (struct grouper *t = g.groupers; t < g.groupers + nthreads; t++) {
        pk_context_finder_free(&t->finder);
        pk_map_free(&t->contexts);
        free(t->calls.items);
        free(t->numbered.items);
        free(t->ranges.items);
        free(t->branches.items);
    }
    free(g.groupers);
    return err;
}
