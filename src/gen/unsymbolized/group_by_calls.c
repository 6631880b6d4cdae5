/*
 * group_by_calls.c - grouping edges for a binary with probes.
 *
 * A group is the stack itself, once recursion is compressed and its depth is limited. So each stack
 * gets the number of its group, and the edges are gathered under those.
 */
#include "gen/unsymbolized/unsymbolized.h"

enum { STACKS_PER_TASK = 512 };

struct grouping {
    const struct pk_sample_sums *sums;
    struct pk_depth_limits limits;
    struct pk_shared_stacks shortened;
    uint32_t *groups; /* for each stack that has edges */
};

/* The stacks that the last calls made, by depth. The next calls will start with most of those. */
typedef PK_VEC(struct pk_keyed) path;

static bool find_group(struct grouping *g, const pk_frame_list *calls, path *last, uint32_t *group)
{
    uint32_t stack = 0;
    for (size_t i = 0; i < calls->count; i++) {
        if (i == last->count || last->items[i].key != calls->items[i]) {
            last->count = i;
            stack = pk_push_shared_call(&g->shortened, stack, (uint32_t)calls->items[i]);
            if (!PK_VEC_PUSH(last, (struct pk_keyed){.key = calls->items[i], .number = stack}))
                return false;
        }
        stack = (uint32_t)last->items[i].number;
    }
    *group = stack;
    return true;
}

static struct pk_error *group_stacks(void *context, unsigned thread, struct pk_range stacks)
{
    (void)thread;
    struct grouping *g = context;
    const pk_edge_list *lists = g->sums->lists;
    pk_frame_list calls = {0};
    path last = {0};
    bool ok = true;
    for (struct pk_group_walk stack =
             pk_walk_groups(&lists[PK_RANGES], &lists[PK_BRANCHES], stacks.start, stacks.end);
         ok && pk_next_group(&stack);) {
        ok = pk_list_calls(&g->sums->stacks, stack.number, &calls);
        pk_shorten_frames(&calls, g->limits);
        ok = ok && find_group(g, &calls, &last, &g->groups[stack.number]);
    }
    free(calls.items);
    free(last.items);
    return ok ? NULL : pk_error_nomem();
}

static bool move_edges(const struct grouping *g, pk_edge_list *edges, unsigned nthreads,
                       pk_edge_list *grouped)
{
    bool ok = pk_convert_edges(edges, pk_renumber_group, g->groups, nthreads, grouped);
    free(edges->items);
    *edges = (pk_edge_list){0};
    return ok;
}

struct pk_error *pk_group_by_calls(struct pk_unsymbolized *unsymbolized,
                                   struct pk_sample_sums *sums)
{
    unsigned nthreads = unsymbolized->scopes->binary->options.nthreads;
    size_t nstacks = sums->stacks.stacks.count + 1;
    struct grouping g = {.sums = sums,
                         .limits = unsymbolized->options->limits,
                         .groups = calloc(nstacks, sizeof *g.groups)};
    int64_t max_ncalls = unsymbolized->options->max_ncalls;
    if (max_ncalls >= 0 && (g.limits.nframes < 0 || max_ncalls < g.limits.nframes))
        g.limits.nframes = max_ncalls;
    struct pk_error *err = g.groups
                               ? pk_for_ranges(nthreads, nstacks, STACKS_PER_TASK, group_stacks, &g)
                               : pk_error_nomem();
    uint32_t *numbers = err ? NULL : pk_order_stacks(&g.shortened, nthreads, &unsymbolized->stacks);
    pk_shared_edges_free(&g.shortened.numbers);
    for (size_t i = 0; numbers && i < nstacks; i++)
        g.groups[i] = numbers[g.groups[i]];
    bool ok = numbers && move_edges(&g, &sums->lists[PK_RANGES], nthreads, &unsymbolized->ranges) &&
              move_edges(&g, &sums->lists[PK_BRANCHES], nthreads, &unsymbolized->branches);
    free(numbers);
    free(g.groups);
    return ok || err ? err : pk_error_nomem();
}
