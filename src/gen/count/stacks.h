/* stacks.h - call stacks as a trie of call instructions. Stack 0 is the empty one. */
#ifndef PK_GEN_COUNT_STACKS_H
#define PK_GEN_COUNT_STACKS_H

#include "gen/count/edges.h"

/* In place of a call, where a return went to no call's next instruction. */
#define PK_UNKNOWN_CALL UINT32_MAX

struct pk_stack {
    uint32_t caller; /* a stack with a lower number */
    uint32_t call;   /* the innermost; PK_OUTSIDE for frames outside the binary */
};

/* A zeroed struct is empty. Running out of memory shows in the table. */
struct pk_stacks {
    PK_VEC(struct pk_stack) stacks; /* stack 1 is the first */
    struct pk_edge_table numbers;   /* by caller and call, with the stack for a count */
};

typedef PK_VEC(uint64_t) pk_frame_list;

static inline struct pk_stack pk_stack_at(const struct pk_stacks *stacks, uint32_t stack)
{
    return stacks->stacks.items[stack - 1];
}

static inline uint32_t pk_push_call(struct pk_stacks *stacks, uint32_t caller, uint32_t call)
{
    struct pk_edge *known = pk_edge_of(&stacks->numbers, caller, call, 0);
    if (known->count)
        return (uint32_t)known->count;
    if (PK_VEC_PUSH(&stacks->stacks, (struct pk_stack){caller, call}))
        known->count = stacks->stacks.count;
    else
        stacks->numbers.out_of_memory = true;
    return (uint32_t)known->count;
}

/*
 * Replaces calls with a stack's, outermost first. A compiler cannot follow a context through other
 * code, so they start after the last frame outside the binary. False if memory runs out.
 */
PK_MUST_USE bool pk_list_calls(const struct pk_stacks *stacks, uint32_t stack,
                               pk_frame_list *calls);

void pk_stacks_free(struct pk_stacks *stacks);

/* Negative for no limit. */
struct pk_depth_limits {
    int64_t longest_cycle; /* of the repeats that are collapsed */
    int64_t nframes;       /* that are kept after that, from the innermost */
};

/*
 * Compresses recursion, so that "a b b c b c d" becomes "a b c d". Each sequence that repeats the
 * one before it is dropped, shortest first. Then the outermost frames are trimmed.
 */
void pk_shorten_frames(pk_frame_list *frames, struct pk_depth_limits limits);

#endif
