/* kernels_neon.c - four words at a time, in two registers; the portable kernels finish the rest. */
#include "base/kernels.h"

#if defined(__AARCH64EL__)

#include <arm_neon.h>

enum { STEP_NWORDS = 4, HALF_NBYTES = 16, STEP_NBYTES = 2 * HALF_NBYTES };

static inline uint64x2_t load(const void *bytes)
{
    return vreinterpretq_u64_u8(vld1q_u8(bytes));
}

static inline uint64_t or_lanes(uint64x2_t low, uint64x2_t high)
{
    uint64x2_t both = vorrq_u64(low, high);
    return vgetq_lane_u64(both, 0) | vgetq_lane_u64(both, 1);
}

static inline uint64x2_t differences(const uint8_t *a, const uint8_t *b, const uint64_t *mask)
{
    return vandq_u64(veorq_u64(load(a), load(b)), load(mask));
}

static bool equal_masked(const uint8_t *a, const uint8_t *b, size_t nwords, const uint64_t *mask,
                         size_t mask_nwords)
{
    for (; nwords >= mask_nwords; nwords -= mask_nwords) {
        uint64x2_t low = vdupq_n_u64(0);
        uint64x2_t high = low;
        for (size_t i = 0; i < mask_nwords; i += STEP_NWORDS, a += STEP_NBYTES, b += STEP_NBYTES) {
            pk_prefetch_ahead(a);
            pk_prefetch_ahead(b);
            low = vorrq_u64(low, differences(a, b, mask + i));
            high = vorrq_u64(high, differences(a + HALF_NBYTES, b + HALF_NBYTES, mask + i + 2));
        }
        if (or_lanes(low, high))
            return false;
    }
    return pk_portable_kernels.equal_masked(a, b, nwords, mask, mask_nwords);
}

static uint64_t or_all(const uint8_t *words, size_t nwords)
{
    uint64x2_t low = vdupq_n_u64(0);
    uint64x2_t high = low;
    for (; nwords >= STEP_NWORDS; nwords -= STEP_NWORDS, words += STEP_NBYTES) {
        pk_prefetch_ahead(words);
        low = vorrq_u64(low, load(words));
        high = vorrq_u64(high, load(words + HALF_NBYTES));
    }
    return or_lanes(low, high) | pk_portable_kernels.or_all(words, nwords);
}

/* NEON multiplies no whole words, so other weights are left to the scalar multiply-add. */
static void add_weighted(uint64_t *sums, const uint8_t *words, size_t nwords, uint64_t weight)
{
    for (; weight == 1 && nwords >= STEP_NWORDS;
         nwords -= STEP_NWORDS, words += STEP_NBYTES, sums += STEP_NWORDS) {
        uint64x2_t low = vaddq_u64(load(sums), load(words));
        uint64x2_t high = vaddq_u64(load(sums + 2), load(words + HALF_NBYTES));
        vst1q_u64(sums, low);
        vst1q_u64(sums + 2, high);
    }
    pk_portable_kernels.add_weighted(sums, words, nwords, weight);
}

const struct pk_kernels *pk_neon_kernels(void)
{
    static const struct pk_kernels kernels = {"neon", equal_masked, or_all, add_weighted};
    return &kernels;
}

#else

const struct pk_kernels *pk_neon_kernels(void)
{
    return NULL;
}

#endif
