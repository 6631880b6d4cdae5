/*
 * frame_uses.h - the distinct stacks and frames that a profile uses, and the order of the frames.
 */
#ifndef PK_MEMPROF_FORMAT_FRAME_USES_H
#define PK_MEMPROF_FORMAT_FRAME_USES_H

#include "base/sort.h"
#include "memprof/profile.h"

/*
 * LLVM's id for a frame, which breaks its ties and so decides the bytes of a file: the first 8
 * bytes of the BLAKE3 hash of the encoded frame.
 */
uint64_t pk_frame_id(const struct pk_heap_frame *frame);

struct pk_frame_use {
    _Atomic uint64_t count, position_sum; /* over the distinct stacks */
    uint64_t id;
    const struct pk_heap_frame *frame;
};

struct pk_frame_uses {
    struct pk_keyed *stacks; /* in no order, and with keys that are free to use */
    size_t nstacks;
    struct pk_keyed
        *frames; /* the uses that count, in the order of the file: the most used first */
    size_t nframes;

    /* By frame number: */
    struct pk_frame_use *uses;
    uint32_t *indices; /* in the file */
    uint32_t *ranks;   /* from 1 for the rarest; stacks are sorted by these */
};

/* Fills a zeroed struct from the arena. False if memory runs out. */
PK_MUST_USE bool pk_find_frame_uses(struct pk_frame_uses *found, unsigned nthreads,
                                    const struct pk_heap_profile *profile,
                                    const struct pk_heap_stacks *table, struct pk_arena *arena);

#endif
