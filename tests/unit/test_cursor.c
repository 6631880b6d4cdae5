#include "io/cursor.h"
#include "unit.h"

static const uint8_t counting[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14};
static const struct pk_file file = {"name", counting, sizeof counting};

static void expect_failure(struct pk_cursor *c, const char *words)
{
    assert_non_null(strstr(c->err ? c->err->message : "", words));
    assert_false(pk_cursor_has_more(c));
    assert_true(c->pos <= c->end && c->end <= c->file->size);
    pk_error_free(c->err);
}

TEST(numbers_are_read_unaligned_in_either_order)
{
    struct pk_cursor c = pk_cursor_of(&file, "bad", "short");
    assert_int_equal(pk_cursor_u16(&c, "a"), 0x0201);
    c.big_endian = true;
    assert_int_equal(pk_cursor_u64(&c, "b"), 0x030405060708090a);
    assert_int_equal(pk_cursor_u32(&c, "c"), 0x0b0c0d0e);
    assert_false(pk_cursor_has_more(&c));
    assert_null(c.err);
}

TEST(the_first_failure_sticks)
{
    struct pk_cursor c = pk_cursor_of(&file, "bad", "short");
    pk_cursor_u64(&c, "the first");
    assert_int_equal(pk_cursor_u64(&c, "the second"), 0);
    assert_int_equal(pk_cursor_u16(&c, "the third"), 0);
    pk_cursor_malformed(&c, 0, "later");
    assert_int_equal(c.err->kind, PK_ERR_TRUNCATED);
    expect_failure(&c, "the second");
}

TEST(sizes_and_offsets_that_wrap_are_refused)
{
    struct pk_cursor c = pk_cursor_of(&file, "bad", "short");
    assert_null(pk_cursor_take(&c, (UINT64_C(1) << 61) + 1, 8, "the words"));
    expect_failure(&c, "the words");
    c = pk_cursor_of(&file, "bad", "short");
    pk_cursor_seek(&c, UINT64_MAX, "the table");
    expect_failure(&c, "the table");
    c = pk_cursor_of(&file, "bad", "short");
    pk_cursor_leave(&c, pk_cursor_enter(&c, UINT64_MAX, "the span"));
    expect_failure(&c, "the span");
}

TEST(a_span_confines_reading_and_is_skipped)
{
    struct pk_cursor c = pk_cursor_of(&file, "bad", "short");
    pk_cursor_leave(&c, pk_cursor_enter(&c, 3, "a span"));
    assert_int_equal(pk_cursor_u16(&c, "a"), 0x0504);
    pk_cursor_enter(&c, 3, "a span");
    assert_int_equal(pk_cursor_u32(&c, "b"), 0);
    assert_int_equal(c.err->kind, PK_ERR_MALFORMED);
    expect_failure(&c, "(offset 5)");
}

TEST(uleb_takes_64_bits_and_no_more)
{
    uint8_t bytes[] = {0xe5, 0x8e, 0x26, 255, 255, 255, 255, 255, 255, 255, 255, 255, 1};
    const struct pk_file numbers = {"name", bytes, sizeof bytes};
    struct pk_cursor c = pk_cursor_of(&numbers, "bad", "short");
    assert_int_equal(pk_cursor_uleb(&c, "a"), 624485);
    assert_int_equal(pk_cursor_uleb(&c, "b"), UINT64_MAX);
    bytes[sizeof bytes - 1] = 2;
    c.pos = 3;
    pk_cursor_uleb(&c, "the size");
    expect_failure(&c, "the size");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_read_unaligned_in_either_order),
        cmocka_unit_test(the_first_failure_sticks),
        cmocka_unit_test(sizes_and_offsets_that_wrap_are_refused),
        cmocka_unit_test(a_span_confines_reading_and_is_skipped),
        cmocka_unit_test(uleb_takes_64_bits_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
