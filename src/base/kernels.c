#include "base/kernels.h"

#include "base/bytes.h"

static bool equal_masked(const uint8_t *a, const uint8_t *b, size_t nwords, const uint64_t *mask,
                         size_t mask_nwords)
{
    for (size_t start = 0; start < nwords; start += mask_nwords) {
        size_t length = PK_MIN(mask_nwords, nwords - start);
        uint64_t differing = 0;
        for (size_t i = 0; i < length; i++) {
            size_t offset = (start + i) * 8;
            differing |= (pk_load_host64(a + offset) ^ pk_load_host64(b + offset)) & mask[i];
        }
        if (differing)
            return false;
    }
    return true;
}

static uint64_t or_all(const uint8_t *words, size_t nwords)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < nwords; i++)
        bits |= pk_load_host64(words + i * 8);
    return bits;
}

static void add_weighted(uint64_t *sums, const uint8_t *words, size_t nwords, uint64_t weight)
{
    for (size_t i = 0; i < nwords; i++)
        sums[i] += pk_load_host64(words + i * 8) * weight;
}

const struct pk_kernels pk_portable_kernels = {"portable", equal_masked, or_all, add_weighted};

const struct pk_kernels *pk_fastest_kernels(void)
{
    const struct pk_kernels *vector = pk_avx2_kernels();
    vector = vector ? vector : pk_neon_kernels();
    return vector ? vector : &pk_portable_kernels;
}
