/*
 * kernels.h - the loops that touch every byte of a large merge.
 *
 * Each has a portable form, and AVX2 and NEON forms with the same results. Byte pointers need no
 * alignment, and words are 8 bytes in the host's order.
 */
#ifndef PK_BASE_KERNELS_H
#define PK_BASE_KERNELS_H

#include "os/compiler.h"

/* A mask repeats after a multiple of this many words. */
enum { PK_MASK_UNIT_NWORDS = 4 };

struct pk_kernels {
    const char *name;
    /* Whether a and b agree in every bit that the repeating mask has set. */
    bool (*equal_masked)(const uint8_t *a, const uint8_t *b, size_t nwords, const uint64_t *mask,
                         size_t mask_nwords);
    /* The bitwise OR of all words, which no word exceeds. */
    uint64_t (*or_all)(const uint8_t *words, size_t nwords);
    /* sums[i] += words[i] * weight. The caller has shown that no sum can wrap. */
    void (*add_weighted)(uint64_t *sums, const uint8_t *words, size_t nwords, uint64_t weight);
};

extern const struct pk_kernels pk_portable_kernels;

/* NULL if this processor cannot run them. */
const struct pk_kernels *pk_avx2_kernels(void);
const struct pk_kernels *pk_neon_kernels(void);

const struct pk_kernels *pk_fastest_kernels(void);

/* The hardware stops prefetching at each page boundary, and a mapped file has many. */
static inline void pk_prefetch_ahead(const uint8_t *bytes)
{
    enum { DISTANCE_NBYTES = 2048 };
    __builtin_prefetch((const void *)((uintptr_t)bytes + DISTANCE_NBYTES)); // NOLINT(*-int-to-ptr)
}

#endif
