#include "gen/attribute/tail_calls.h"

#include "gen/count/gather.h"
#include "sample/tree.h"

/* What a search has found of a function. Its number spares clearing them all for the next. */
struct pk_search_state {
    uint32_t search;
    unsigned npaths;                  /* from it to the goal; 2 for any more than one */
    const struct pk_edge *first_jump; /* the first jump of one of them */
};

/* These two turn a branch into an item of one of the lists, if it belongs there. */
static bool as_call(const void *context, struct pk_edge *branch)
{
    const struct pk_binary *binary = context;
    const struct pk_code_range *to = pk_range_of(binary, branch->to);
    if (!to || binary->code.instructions[branch->from].flow != PK_FLOW_CALL ||
        !pk_range_of(binary, branch->from))
        return false;
    *branch = pk_edge(branch->from, to->function->number, 0, 0);
    return true;
}

static bool as_jump(const void *context, struct pk_edge *branch)
{
    const struct pk_binary *binary = context;
    const struct pk_code_range *from = pk_range_of(binary, branch->from);
    const struct pk_code_range *to = pk_range_of(binary, branch->to);
    if (!from || !to || from == to)
        return false;
    uint8_t flow = binary->code.instructions[branch->from].flow;
    *branch = pk_edge(from->function->number, branch->from, to->function->number, 0);
    return flow == PK_FLOW_JUMP ? from->function != to->function : flow == PK_FLOW_INDIRECT_JUMP;
}

bool pk_tail_calls_init(struct pk_tail_calls *tails, const struct pk_binary *binary,
                        const pk_edge_list *branches, uint32_t max_length)
{
    *tails =
        (struct pk_tail_calls){.binary = binary, .max_length = PK_MIN(max_length, PK_MAX_DEPTH)};
    unsigned nthreads = binary->options.nthreads;
    return pk_convert_edges(branches, as_call, binary, nthreads, &tails->calls) &&
           pk_convert_edges(branches, as_jump, binary, nthreads, &tails->jumps);
}

void pk_tail_calls_free(struct pk_tail_calls *tails)
{
    free(tails->calls.items);
    free(tails->jumps.items);
}

void pk_tail_call_finder_free(struct pk_tail_call_finder *finder)
{
    pk_edge_table_free(&finder->known);
    free(finder->paths.items);
    free(finder->states);
}

/*
 * A depth-first search that counts the ways from a function to the goal, and stops at two. Each
 * function's answer is kept for the rest of the search. One that is still being searched has no
 * paths yet, so going round a cycle adds none.
 */
static unsigned count_paths(struct pk_tail_call_finder *finder, uint32_t function, uint32_t goal,
                            uint32_t length)
{
    struct pk_search_state *state = &finder->states[function];
    if (function == goal)
        return 1;
    if (state->search == finder->nsearches)
        return state->npaths;
    if (length == finder->tails->max_length)
        return 0;
    *state = (struct pk_search_state){.search = finder->nsearches};
    struct pk_edge_slice jumps = pk_edges_in(&finder->tails->jumps, function, &(size_t){0});
    unsigned npaths = 0;
    for (size_t i = 0; i < jumps.count && npaths < 2; i++) {
        unsigned more = count_paths(finder, jumps.items[i].to, goal, length + 1);
        state->first_jump = more ? &jumps.items[i] : state->first_jump;
        npaths += more;
    }
    return state->npaths = PK_MIN(npaths, 2);
}

/* Returns where the path starts, plus 1; 0 if there is none; or SIZE_MAX if memory runs out. */
static size_t find_path(struct pk_tail_call_finder *finder, uint32_t call, uint32_t goal)
{
    struct pk_edge_slice callees = pk_edges_in(&finder->tails->calls, call, &(size_t){0});
    unsigned npaths = 0;
    uint32_t function = goal;
    finder->nsearches++;
    for (size_t i = 0; i < callees.count && npaths < 2; i++) {
        unsigned more = count_paths(finder, callees.items[i].from, goal, 0);
        function = more ? callees.items[i].from : function;
        npaths += more;
    }
    if (npaths != 1 || function == goal)
        return 0;
    size_t start = finder->paths.count;
    for (; function != goal; function = finder->states[function].first_jump->to)
        if (!PK_VEC_PUSH(&finder->paths, finder->states[function].first_jump->from))
            return SIZE_MAX;
    return PK_VEC_PUSH(&finder->paths, PK_OUTSIDE) ? start + 1 : SIZE_MAX;
}

const uint64_t *pk_jumps_between(struct pk_tail_call_finder *finder, uint32_t call, uint32_t later)
{
    static const uint64_t none[] = {PK_OUTSIDE};
    const struct pk_binary *binary = finder->tails->binary;
    const struct pk_binary_function *goal = pk_function_of(binary, later);
    if (!goal || !finder->tails->jumps.count)
        return none;
    if (!finder->states)
        finder->states = calloc(binary->functions.count + 1, sizeof *finder->states);
    if (!finder->states)
        return NULL;
    struct pk_edge *known = pk_edge_of(&finder->known, call, goal->number, 0);
    if (!known->count)
        known->count = find_path(finder, call, goal->number) + 1;
    if (!known->count)
        return NULL;
    return known->count == 1 ? none : finder->paths.items + known->count - 2;
}
