/*
 * stack_array.h - the stacks that a profile uses, as one array in which they share outer frames.
 *
 * A stack is its depth and then the indices of its frames, innermost first. A negative word says
 * how far on the rest of it is, as part of another stack. Sorting from the outermost frame makes
 * neighbours share all that they can. The orders are LLVM's, so the bytes are too.
 */
#ifndef PK_MEMPROF_FORMAT_STACK_ARRAY_H
#define PK_MEMPROF_FORMAT_STACK_ARRAY_H

#include "base/sort.h"
#include "memprof/profile.h"

/*
 * LLVM's id for a frame, which breaks its ties and so decides the bytes of a file: the first 8
 * bytes of the BLAKE3 hash of the encoded frame.
 */
uint64_t pk_frame_id(const struct pk_heap_frame *frame);

struct pk_frame_use {
    uint64_t count, position_sum; /* over the distinct stacks */
    uint64_t id;
    const struct pk_heap_frame *frame;
    uint32_t index; /* in the file */
};

/* Starts zeroed. */
struct pk_stack_array {
    struct pk_frame_use *uses;      /* by frame number */
    PK_VEC(struct pk_keyed) frames; /* the uses that count, in the order of the file */
    PK_VEC(struct pk_keyed) stacks; /* in the order of first use; encoding sorts them */
    uint32_t *places;               /* by stack number: 1 + its place in the order of first use */
    PK_VEC(uint32_t) words;         /* the array, from its last word to its first */
    uint32_t *starts;               /* by stack number: the index in words of its depth */
};

/* Each fails if memory runs out. The first fills all but the words and the starts. */
PK_MUST_USE bool pk_gather_stacks(struct pk_stack_array *array,
                                  const struct pk_heap_profile *profile,
                                  const struct pk_heap_stacks *table);
struct pk_error *pk_encode_stacks(struct pk_stack_array *array, const struct pk_heap_stacks *table);
void pk_stack_array_free(struct pk_stack_array *array);

#endif
