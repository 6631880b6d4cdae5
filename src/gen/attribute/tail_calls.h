/*
 * tail_calls.h - restoring the frames that tail calls leave out of a stack.
 *
 * Where a call is followed by a function that it was never seen to call, the sampled jumps between
 * functions may lead from one to the other. If they do in just one way, that is what happened.
 */
#ifndef PK_GEN_ATTRIBUTE_TAIL_CALLS_H
#define PK_GEN_ATTRIBUTE_TAIL_CALLS_H

#include "gen/binary/binary.h"
#include "gen/count/stacks.h"

struct pk_tail_calls {
    const struct pk_binary *binary;
    uint32_t max_length;
    pk_edge_list calls; /* by instruction, from being the callee's number */
    pk_edge_list jumps; /* by function, from an instruction to another function */
};

/* What one thread has searched for. Zeroed at first, but for tails. */
struct pk_tail_call_finder {
    const struct pk_tail_calls *tails;
    struct pk_edge_table
        known;           /* by call and function: where its path starts, plus 2; 1 for none */
    pk_frame_list paths; /* each ends with PK_OUTSIDE */
    struct pk_search_state *states;
    uint32_t nsearches;
};

/* It must be freed even if this fails. */
PK_MUST_USE bool pk_tail_calls_init(struct pk_tail_calls *tails, const struct pk_binary *binary,
                                    const pk_edge_list *branches, uint32_t max_length);
void pk_tail_calls_free(struct pk_tail_calls *tails);

/*
 * The jumps that lie between a call and a later instruction, and then PK_OUTSIDE. Valid until the
 * next call. NULL if memory runs out.
 */
const uint64_t *pk_jumps_between(struct pk_tail_call_finder *finder, uint32_t call, uint32_t later);
void pk_tail_call_finder_free(struct pk_tail_call_finder *finder);

#endif
