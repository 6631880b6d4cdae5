#include "instr/record.h"
#include "unit.h"

enum { NVALUES = 900, MAX_REPEATS = 3 };

/* Lists each value up to three times with falling counts, shuffled, and adds them to expected. */
static uint32_t invent_site(struct pk_value *values, uint64_t weight, size_t rarity,
                            uint64_t expected[NVALUES][MAX_REPEATS])
{
    uint32_t count = 0;
    for (uint64_t value = 0; value < NVALUES; value++) {
        size_t nrepeats = random_below(rarity) ? 0 : 1 + random_below(MAX_REPEATS);
        for (size_t rank = 0; rank < nrepeats; rank++) {
            struct pk_value added = {value, (MAX_REPEATS - rank) * 100 + random_below(100)};
            expected[value][rank] += added.count * weight;
            size_t place = random_below(count + 1);
            values[count++] = values[place];
            values[place] = added;
        }
    }
    return count;
}

TEST(equal_values_add_up_by_rank)
{
    for (int round = 0; round < 200; round++) {
        struct pk_arena arena = {0};
        struct pk_site sum = {0};
        uint64_t expected[NVALUES][MAX_REPEATS] = {0};
        for (int input = 0; input <= round % 9; input++) {
            struct pk_value values[NVALUES * MAX_REPEATS] = {0};
            struct pk_adder adder = {.arena = &arena, .weight = 1 + random_below(5)};
            struct pk_site source = {
                values,
                invent_site(values, adder.weight, round % 2 ? 90 : 2 + random_below(20), expected),
                0};
            pk_site_add(&sum, &source, &adder);
            assert_false(adder.saturated || adder.out_of_memory);
            if (!random_below(5))
                assert_true(pk_site_detach(&sum, &arena));
            if (!random_below(5))
                pk_site_order_by_value(&sum);
        }
        pk_site_order_by_value(&sum);
        uint64_t found[NVALUES][MAX_REPEATS] = {0};
        size_t nfound[NVALUES] = {0};
        for (const struct pk_value *v = sum.values; v != sum.values + sum.count; v++) {
            assert_true(v == sum.values || v[-1].value <= v->value);
            found[v->value][nfound[v->value]++] = v->count;
        }
        assert_memory_equal(found, expected, sizeof found);
        pk_arena_free(&arena);
    }
}

TEST(a_count_saturates)
{
    struct pk_arena arena = {0};
    struct pk_site sum = {0};
    struct pk_site source = {&(struct pk_value){8, UINT64_MAX / 3}, 1, 0};
    struct pk_adder adder = {.arena = &arena, .weight = 2};
    pk_site_add(&sum, &source, &adder);
    assert_false(adder.saturated);
    pk_site_add(&sum, &source, &adder);
    assert_true(adder.saturated);
    assert_int_equal(sum.values[0].count, UINT64_MAX);
    pk_arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_values_add_up_by_rank),
        cmocka_unit_test(a_count_saturates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
