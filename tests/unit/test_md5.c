#include "base/md5.h"
#include "unit.h"

TEST(the_hash_is_the_first_half_of_the_digest)
{
    assert_int_equal(pk_md5(pk_text_of("")), 0x04b2008fd98c1dd4U);
    assert_int_equal(pk_md5(pk_text_of("abc")), 0xb04fd23c98500190U);
}

TEST(many_at_once_equal_one_at_a_time)
{
    enum { MAX_COUNT = 41 };
    for (size_t round = 0; round < 600; round++) {
        struct pk_text texts[MAX_COUNT] = {0};
        uint64_t md5s[MAX_COUNT] = {0};
        size_t count = round % MAX_COUNT;
        for (size_t i = 0; i < count; i++) {
            size_t length = i % 3 ? round % 200 : random_below(i % 2 ? 70 : 1500);
            texts[i] = (struct pk_text){(const char *)random_bytes(length), length};
        }
        pk_md5_each(texts, count, md5s);
        assert_int_equal(md5s[count], 0);
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(md5s[i], pk_md5(texts[i]));
            free((void *)texts[i].data);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hash_is_the_first_half_of_the_digest),
        cmocka_unit_test(many_at_once_equal_one_at_a_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
