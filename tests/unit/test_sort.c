#include "base/piles.h"
#include "unit.h"

enum { MAX_COUNT = 9000, MAX_LENGTH = 700 };

static const size_t counts[] = {0, 1, 2, 3, 9, 48, 49, 300, MAX_COUNT};

TEST(keys_rise_and_equal_ones_keep_their_order)
{
    static const uint64_t masks[] = {UINT64_MAX, 0, 7, 0x1ff, 0xff00000000000001U, 0x10100100100U};
    static struct pk_keyed items[MAX_COUNT];
    static uint64_t keys[MAX_COUNT];
    for (size_t round = 0; round < PK_COUNT_OF(counts) * PK_COUNT_OF(masks); round++) {
        size_t count = counts[round / PK_COUNT_OF(masks)];
        for (size_t i = 0; i < count; i++) {
            keys[i] = random_word() & masks[round % PK_COUNT_OF(masks)];
            items[i] = (struct pk_keyed){.key = keys[i], .number = i};
        }
        assert_true(pk_sort_keyed_on(1 + (unsigned)round % 5, items, count));
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(items[i].key, keys[items[i].number]);
            assert_true(
                !i || items[i - 1].key < items[i].key ||
                (items[i - 1].key == items[i].key && items[i - 1].number < items[i].number));
        }
    }
}

static int compare_names(const void *a, const void *b)
{
    return pk_name_compare(*(struct pk_name *const *)a, *(struct pk_name *const *)b);
}

/* Names of every length that share long prefixes, with zero bytes and high ones. */
TEST(names_sort_as_they_compare)
{
    static const size_t lengths[] = {7, 20, 100, MAX_LENGTH};
    static struct pk_name *sorted[MAX_COUNT];
    static struct pk_name *expected[MAX_COUNT];
    struct pk_names *names = pk_names_new();
    struct pk_namer *namer = pk_names_namer(names);
    for (size_t round = 0; round < PK_COUNT_OF(counts) * 12; round++) {
        size_t count = counts[round / 12];
        for (size_t i = 0; i < count; i++) {
            char text[MAX_LENGTH];
            size_t length = 1 + random_below(lengths[round % PK_COUNT_OF(lengths)]);
            memset(text, 'm', length);
            for (size_t n = random_below(3); n; n--)
                text[random_below(length)] = "\0az\xff"[random_below(4)];
            expected[i] = sorted[i] = pk_intern(namer, (struct pk_text){text, length});
        }
        qsort((void *)expected, count, sizeof(void *), compare_names);
        assert_true(pk_sort_names_on(1 + (unsigned)round % 5, sorted, count));
        for (size_t i = 0; i < count; i++)
            assert_ptr_equal(sorted[i], expected[i]);
    }
    pk_names_free(names);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_rise_and_equal_ones_keep_their_order),
        cmocka_unit_test(names_sort_as_they_compare),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
