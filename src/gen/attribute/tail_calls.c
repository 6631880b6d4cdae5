#include "gen/attribute/tail_calls.h"

#include "sample/tree.h"

/* What a search has found of a function. Its number spares clearing them all for the next. */
struct pk_search_state {
    uint32_t search;
    unsigned npaths;                  /* from it to the goal; 2 for any more than one */
    const struct pk_edge *first_jump; /* the first jump of one of them */
};

bool pk_tail_calls_init(struct pk_tail_calls *tails, const struct pk_binary *binary,
                        const pk_edge_list *branches, uint32_t max_length)
{
    *tails =
        (struct pk_tail_calls){.binary = binary, .max_length = PK_MIN(max_length, PK_MAX_DEPTH)};
    struct pk_edge_table calls = {0};
    struct pk_edge_table jumps = {0};
    for (size_t i = 0; i < branches->count; i++) {
        const struct pk_edge *branch = &branches->items[i];
        const struct pk_code_range *from = pk_range_of(binary, branch->from);
        const struct pk_code_range *to = pk_range_of(binary, branch->to);
        uint8_t flow = binary->code.instructions[branch->from].flow;
        if (!from || !to)
            continue;
        /* The tables serve as sets, so finding an edge is enough to add it. */
        if (flow == PK_FLOW_CALL)
            pk_edge_of(&calls, branch->from, to->function->number, 0);
        else if (flow == PK_FLOW_JUMP ? from->function != to->function
                                      : flow == PK_FLOW_INDIRECT_JUMP && from != to)
            pk_edge_of(&jumps, from->function->number, branch->from, to->function->number);
    }
    tails->states = calloc(binary->functions.count + 1, sizeof *tails->states);
    bool ok = pk_edges_finish(&calls, &tails->calls);
    return pk_edges_finish(&jumps, &tails->jumps) && ok && tails->states &&
           PK_VEC_PUSH(&tails->paths, PK_OUTSIDE);
}

void pk_tail_calls_free(struct pk_tail_calls *tails)
{
    free(tails->calls.items);
    free(tails->jumps.items);
    pk_edge_table_free(&tails->known);
    free(tails->paths.items);
    free(tails->states);
}

/*
 * A depth-first search that counts the ways from a function to the goal, and stops at two. Each
 * function's answer is kept for the rest of the search. One that is still being searched has no
 * paths yet, so going round a cycle adds none.
 */
static unsigned count_paths(struct pk_tail_calls *tails, uint32_t function, uint32_t goal,
                            uint32_t length)
{
    struct pk_search_state *state = &tails->states[function];
    if (function == goal)
        return 1;
    if (state->search == tails->nsearches)
        return state->npaths;
    if (length == tails->max_length)
        return 0;
    *state = (struct pk_search_state){.search = tails->nsearches};
    struct pk_edge_slice jumps = pk_edges_in(&tails->jumps, function, &(size_t){0});
    unsigned npaths = 0;
    for (size_t i = 0; i < jumps.count && npaths < 2; i++) {
        unsigned more = count_paths(tails, jumps.items[i].to, goal, length + 1);
        state->first_jump = more ? &jumps.items[i] : state->first_jump;
        npaths += more;
    }
    return state->npaths = PK_MIN(npaths, 2);
}

/* Returns where the path starts, or SIZE_MAX if memory runs out. The empty one starts at 0. */
static size_t find_path(struct pk_tail_calls *tails, uint32_t call, uint32_t goal)
{
    struct pk_edge_slice callees = pk_edges_in(&tails->calls, call, &(size_t){0});
    unsigned npaths = 0;
    uint32_t function = goal;
    tails->nsearches++;
    for (size_t i = 0; i < callees.count && npaths < 2; i++) {
        unsigned more = count_paths(tails, callees.items[i].from, goal, 0);
        function = more ? callees.items[i].from : function;
        npaths += more;
    }
    if (npaths != 1 || function == goal)
        return 0;
    size_t start = tails->paths.count;
    for (; function != goal; function = tails->states[function].first_jump->to)
        if (!PK_VEC_PUSH(&tails->paths, tails->states[function].first_jump->from))
            return SIZE_MAX;
    return PK_VEC_PUSH(&tails->paths, PK_OUTSIDE) ? start : SIZE_MAX;
}

const uint64_t *pk_jumps_between(struct pk_tail_calls *tails, uint32_t call, uint32_t later)
{
    const struct pk_binary_function *goal = pk_function_of(tails->binary, later);
    if (!goal || !tails->jumps.count)
        return tails->paths.items;
    struct pk_edge *known = pk_edge_of(&tails->known, call, goal->number, 0);
    if (!known->count)
        known->count = find_path(tails, call, goal->number) + 1;
    return known->count ? tails->paths.items + known->count - 1 : NULL;
}
