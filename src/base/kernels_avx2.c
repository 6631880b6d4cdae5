/* kernels_avx2.c - four words at a time; the portable kernels finish what is left over. */
#include "base/kernels.h"

#if defined(__x86_64__)

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

enum { LANES = 4 };

AVX2 static inline __m256i load(const void *bytes)
{
    return _mm256_loadu_si256(bytes);
}

AVX2 static inline __m256i load_streaming(const uint8_t *bytes)
{
    pk_prefetch_ahead(bytes);
    return load(bytes);
}

AVX2 static bool equal_masked(const uint8_t *a, const uint8_t *b, size_t nwords,
                              const uint64_t *mask, size_t mask_nwords)
{
    for (; nwords >= mask_nwords; nwords -= mask_nwords) {
        __m256i differing = _mm256_setzero_si256();
        for (size_t i = 0; i < mask_nwords;
             i += LANES, a += sizeof differing, b += sizeof differing) {
            __m256i changed = _mm256_xor_si256(load_streaming(a), load_streaming(b));
            differing = _mm256_or_si256(differing, _mm256_and_si256(changed, load(mask + i)));
        }
        if (!_mm256_testz_si256(differing, differing))
            return false;
    }
    return pk_portable_kernels.equal_masked(a, b, nwords, mask, mask_nwords);
}

AVX2 static uint64_t or_all(const uint8_t *words, size_t nwords)
{
    __m256i bits = _mm256_setzero_si256();
    for (; nwords >= LANES; nwords -= LANES, words += sizeof bits)
        bits = _mm256_or_si256(bits, load_streaming(words));
    uint64_t lanes[LANES];
    _mm256_storeu_si256((void *)lanes, bits);
    return lanes[0] | lanes[1] | lanes[2] | lanes[3] | pk_portable_kernels.or_all(words, nwords);
}

/* AVX2 multiplies only 32-bit halves; the product of the two high halves falls off the word. */
AVX2 static inline __m256i multiply(__m256i a, __m256i b)
{
    __m256i cross = _mm256_add_epi64(_mm256_mul_epu32(_mm256_srli_epi64(a, 32), b),
                                     _mm256_mul_epu32(a, _mm256_srli_epi64(b, 32)));
    return _mm256_add_epi64(_mm256_mul_epu32(a, b), _mm256_slli_epi64(cross, 32));
}

AVX2 static void add_weighted(uint64_t *sums, const uint8_t *words, size_t nwords, uint64_t weight)
{
    __m256i weights = _mm256_set1_epi64x((long long)weight);
    for (; nwords >= LANES; nwords -= LANES, words += sizeof weights, sums += LANES) {
        __m256i counts = weight == 1 ? load(words) : multiply(load(words), weights);
        _mm256_storeu_si256((void *)sums, _mm256_add_epi64(load(sums), counts));
    }
    pk_portable_kernels.add_weighted(sums, words, nwords, weight);
}

const struct pk_kernels *pk_avx2_kernels(void)
{
    static const struct pk_kernels kernels = {"avx2", equal_masked, or_all, add_weighted};
    return __builtin_cpu_supports("avx2") ? &kernels : NULL;
}

#else

const struct pk_kernels *pk_avx2_kernels(void)
{
    return NULL;
}

#endif
