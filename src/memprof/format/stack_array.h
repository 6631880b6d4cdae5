/*
 * stack_array.h - the stacks that a profile uses, as one array in which they share outer frames.
 *
 * A stack is its depth and then the indices of its frames, innermost first. A negative word says
 * how far on the rest of it is, as part of another stack. Sorting from the outermost frame makes
 * neighbours share all that they can. The orders are LLVM's, so the bytes are too.
 */
#ifndef PK_MEMPROF_FORMAT_STACK_ARRAY_H
#define PK_MEMPROF_FORMAT_STACK_ARRAY_H

#include "io/sink.h"
#include "memprof/format/frame_uses.h"

/* Starts zeroed. */
struct pk_stack_array {
    const struct pk_frame_uses *uses;
    struct pk_stack_slot *slots; /* one for each of its stacks */
    size_t nwords;
};

/* Sorts the stacks of uses, and sets starts, by stack number, to the index of each one's first
 * word. */
struct pk_error *pk_plan_stack_array(struct pk_stack_array *array, unsigned nthreads,
                                     const struct pk_frame_uses *uses, uint32_t *starts,
                                     struct pk_arena *arena);
struct pk_error *pk_write_stack_array(const struct pk_stack_array *array, unsigned nthreads,
                                      struct pk_sink *sink);

#endif
