#include <stdio.h>

#include "base/names.h"
#include "base/threads.h"
#include "unit.h"

enum { NTHREADS = 6, NNAMES = 1000 * PK_NAME_BATCH, MAX_LENGTH = 32 };

static char spellings[NNAMES][MAX_LENGTH];
static struct pk_name *found[NTHREADS][NNAMES];

/* Threads race through the same names: one by one, in batches, and in batches with MD5s. */
static void intern_all(void *names, unsigned thread)
{
    struct pk_namer *namer = pk_names_namer(names);
    for (size_t first = 0; first < NNAMES; first += PK_NAME_BATCH) {
        struct pk_text texts[PK_NAME_BATCH];
        uint64_t md5s[PK_NAME_BATCH];
        for (size_t i = 0; i < PK_NAME_BATCH; i++) {
            texts[i] = pk_text_of(spellings[first + i]);
            md5s[i] = pk_md5(texts[i]);
            if (thread % 3 == 0)
                found[thread][first + i] = pk_intern(namer, texts[i]);
        }
        if (thread % 3 && !pk_intern_batch(namer, texts, thread % 3 == 1 ? md5s : NULL,
                                           PK_NAME_BATCH, &found[thread][first]))
            return;
    }
}

TEST(threads_get_one_name_for_one_text)
{
    for (size_t i = 0; i < NNAMES; i++)
        (void)snprintf(spellings[i], MAX_LENGTH, "function%zu", i % 4 ? i : i / 8);
    struct pk_names *names = pk_names_new();
    pk_run_threads(NTHREADS, intern_all, names);
    struct pk_namer *namer = pk_names_namer(names);
    for (size_t i = 0; i < NNAMES; i++) {
        const struct pk_name *name = pk_intern(namer, pk_text_of(spellings[i]));
        assert_string_equal(name->text, spellings[i]);
        assert_int_equal(name->md5, pk_md5(pk_text_of(spellings[i])));
        for (size_t thread = 0; thread < NTHREADS; thread++)
            assert_ptr_equal(found[thread][i], name);
    }
    pk_names_free(names);
}

TEST(a_claimed_md5_is_not_believed)
{
    struct pk_names *names = pk_names_new();
    struct pk_namer *namer = pk_names_namer(names);
    const struct pk_text texts[] = {pk_text_of("two"), pk_text_of("one")};
    const struct pk_name *one = pk_intern(namer, texts[1]);
    const uint64_t claimed[] = {one->md5, 0};
    struct pk_name *batch[2];
    assert_true(pk_intern_batch(namer, texts, claimed, 2, batch));
    assert_string_equal(batch[0]->text, "two");
    assert_int_equal(batch[0]->md5, pk_md5(texts[0]));
    assert_ptr_equal(batch[1], one);
    pk_names_free(names);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_get_one_name_for_one_text),
        cmocka_unit_test(a_claimed_md5_is_not_believed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
