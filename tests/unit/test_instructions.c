#include "object/code/instructions.h"
#include "unit.h"

/* Nothing is remembered at the end of a section, so a shorter view of the bytes asks Zydis itself.
 */
TEST(what_is_remembered_of_x86_is_what_zydis_says)
{
    struct pk_decoder *decoder;
    struct pk_error *err = pk_decoder_new(&decoder, PK_ARCH_X86_64);
    if (err) { /* on a machine without Zydis */
        pk_error_free(err);
        free(decoder);
        skip();
        return;
    }
    static const uint8_t starts[] = {0x0f, 0x0f, 0x41, 0x48, 0x48, 0x4c, 0x66, 0xf3, 0xc5, 0x38};
    uint8_t bytes[16];
    for (unsigned round = 0; round < 400000; round++) {
        size_t nkept = round % 8 ? 2 + random_word() % 3 : 0;
        for (size_t i = nkept; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)random_word();
        for (size_t i = 0; !nkept && i < 2 && random_word() % 2; i++)
            bytes[i] = starts[random_word() % sizeof starts];
        struct pk_decoded got = pk_decode(decoder, bytes, 16);
        struct pk_decoded expected = pk_decode(decoder, bytes, 14);
        if (got.nbytes == 15)
            continue;
        assert_int_equal(got.nbytes, expected.nbytes);
        assert_int_equal(got.flow, expected.flow);
        assert_int_equal(got.is_direct, expected.is_direct);
        assert_int_equal(got.distance, expected.distance);
        if (got.nbytes > 1)
            assert_int_equal(pk_decode_operation(decoder, bytes, 16),
                             pk_decode_operation(decoder, bytes, 14));
    }
    free(decoder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_remembered_of_x86_is_what_zydis_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
