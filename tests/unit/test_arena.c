#include "base/arena.h"
#include "unit.h"

TEST(allocations_are_aligned_and_apart_before_and_after_a_reset)
{
    enum { COUNT = 400 };
    struct pk_arena arena = {0};
    for (int round = 0; round < 3; round++) {
        uint8_t *blocks[COUNT];
        size_t sizes[COUNT];
        for (size_t i = 0; i < COUNT; i++) {
            sizes[i] = random_below(i % 100 == 50 ? 3 << 20 : i % 2 ? 9 : 3000);
            blocks[i] = pk_arena_zeros(&arena, sizes[i], 1);
            assert_true(blocks[i] && (uintptr_t)blocks[i] % 8 == 0);
            assert_null(memchr(blocks[i], 1, sizes[i]));
            memset(blocks[i], 1 + (int)(i % 255), sizes[i]);
        }
        for (size_t i = 0; i < COUNT; i++)
            assert_true(!sizes[i] || (blocks[i][0] == 1 + i % 255 &&
                                      memcmp(blocks[i], blocks[i] + 1, sizes[i] - 1) == 0));
        pk_arena_reset(&arena);
    }
    pk_arena_free(&arena);
}

TEST(a_reset_keeps_the_memory)
{
    struct pk_arena arena = {0};
    const char *first = pk_arena_string(&arena, "abcdef", 3);
    assert_string_equal(first, "abc");
    pk_arena_reset(&arena);
    assert_ptr_equal(pk_arena_alloc(&arena, 0), first);
    pk_arena_free(&arena);
}

TEST(impossible_sizes_fail_and_leave_it_usable)
{
    struct pk_arena arena = {0};
    assert_null(pk_arena_alloc(&arena, SIZE_MAX));
    assert_null(pk_arena_alloc(&arena, SIZE_MAX - 8));
    assert_null(pk_arena_array(&arena, SIZE_MAX / 8 + 2, 8));
    assert_string_equal(pk_arena_copy(&arena, "abc", 2, 2), "abc");
    pk_arena_free(&arena);
}

enum { NBORROWERS = 16, NLOANED = 500, LOANED_NBYTES = 1000 };

struct borrowing {
    struct pk_lender lender;
    uint8_t *memory[NBORROWERS][NLOANED];
};

static void borrow_and_fill(void *context, unsigned thread)
{
    struct borrowing *b = context;
    struct pk_arena arena = {.lender = &b->lender};
    for (size_t i = 0; i < NLOANED; i++)
        b->memory[thread][i] =
            memset(pk_arena_alloc(&arena, LOANED_NBYTES), (int)thread, LOANED_NBYTES);
}

TEST(threads_borrow_apart_and_waste_little)
{
    static struct borrowing b;
    struct pk_arena arena = {0};
    b.lender.arena = &arena;
    pk_run_threads(NBORROWERS, borrow_and_fill, &b);
    for (size_t thread = 0; thread < NBORROWERS; thread++)
        for (size_t i = 0; i < NLOANED; i++)
            assert_true(b.memory[thread][i][0] == thread &&
                        b.memory[thread][i][LOANED_NBYTES - 1] == thread);
    assert_true(pk_arena_nbytes(&arena) < (size_t)2 * NBORROWERS * NLOANED * LOANED_NBYTES);
    pk_arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocations_are_aligned_and_apart_before_and_after_a_reset),
        cmocka_unit_test(a_reset_keeps_the_memory),
        cmocka_unit_test(threads_borrow_apart_and_waste_little),
        cmocka_unit_test(impossible_sizes_fail_and_leave_it_usable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
