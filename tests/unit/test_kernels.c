/* Each kernel, portable and fastest, against its definition at every length and alignment. */
#include "base/bytes.h"
#include "base/kernels.h"
#include "unit.h"

enum { MAX_NWORDS = 140, MAX_MASK_NWORDS = 9 * PK_MASK_UNIT_NWORDS };

static void for_each_case(void (*check)(const struct pk_kernels *, uint8_t *words, size_t nwords))
{
    const struct pk_kernels *both[] = {&pk_portable_kernels, pk_fastest_kernels()};
    size_t nforms = both[0] == both[1] ? 1 : 2;
    for (size_t nwords = 0; nwords <= MAX_NWORDS; nwords++) {
        for (size_t i = 0; i < 8 * nforms; i++) {
            size_t misalignment = i % 8;
            uint8_t *bytes = random_bytes(misalignment + nwords * 8);
            check(both[i / 8], bytes + misalignment, nwords);
            free(bytes);
        }
    }
}

static void check_or_all(const struct pk_kernels *kernels, uint8_t *words, size_t nwords)
{
    memset(words, 0, nwords * 8);
    assert_int_equal(kernels->or_all(words, nwords), 0);
    for (size_t i = 0; i < nwords; i++) {
        uint64_t word = random_word();
        memcpy(words + i * 8, &word, 8);
        assert_int_equal(kernels->or_all(words, nwords), word);
        memset(words + i * 8, 0, 8);
    }
}

static void check_add_weighted(const struct pk_kernels *kernels, uint8_t *words, size_t nwords)
{
    static const uint64_t weights[] = {1, 2, 1000, UINT32_MAX, UINT64_C(1) << 32, 0x123456789ab};
    for (size_t w = 0; w < PK_COUNT_OF(weights); w++) {
        uint64_t sums[MAX_NWORDS + 1] = {0};
        uint64_t expected[MAX_NWORDS + 1] = {0};
        for (size_t i = 0; i < nwords; i++) {
            uint64_t word = random_word() / 2 / weights[w];
            memcpy(words + i * 8, &word, 8);
            sums[i] = random_word() / 2;
            expected[i] = sums[i] + word * weights[w];
        }
        kernels->add_weighted(sums, words, nwords, weights[w]);
        assert_memory_equal(sums, expected, sizeof sums);
    }
}

static void check_equal_masked(const struct pk_kernels *kernels, uint8_t *words, size_t nwords)
{
    uint64_t mask[MAX_MASK_NWORDS];
    size_t period = (1 + random_below(9)) * PK_MASK_UNIT_NWORDS;
    for (size_t i = 0; i < period; i++)
        mask[i] = random_word();
    uint8_t *other = random_bytes(nwords * 8);
    memcpy(other, words, nwords * 8);
    assert_true(kernels->equal_masked(words, other, nwords, mask, period));
    for (size_t i = 0; i < nwords * 8; i++) {
        uint8_t bit = (uint8_t)(1U << random_below(8));
        bool counts = ((const uint8_t *)mask)[i % (period * 8)] & bit;
        other[i] ^= bit;
        assert_int_equal(kernels->equal_masked(words, other, nwords, mask, period), !counts);
        other[i] ^= bit;
    }
    free(other);
}

TEST(or_all_sees_every_word)
{
    for_each_case(check_or_all);
}

TEST(add_weighted_multiplies_in_full_width)
{
    for_each_case(check_add_weighted);
}

TEST(equal_masked_sees_just_the_masked_bits)
{
    for_each_case(check_equal_masked);
}

TEST(vectors_are_chosen_where_they_run)
{
#if defined(__x86_64__)
    const char *expected = __builtin_cpu_supports("avx2") ? "avx2" : "portable";
#elif defined(__AARCH64EL__)
    const char *expected = "neon";
#else
    const char *expected = "portable";
#endif
    assert_string_equal(pk_fastest_kernels()->name, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(or_all_sees_every_word),
        cmocka_unit_test(add_weighted_multiplies_in_full_width),
        cmocka_unit_test(equal_masked_sees_just_the_masked_bits),
        cmocka_unit_test(vectors_are_chosen_where_they_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
