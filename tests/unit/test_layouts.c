#include "instr/merge/layout_sums.h"
#include "unit.h"

/* One such layout is more than a reader keeps once another file has come. */
enum { NCOUNTERS = 1 << 20 };

/* A raw file of version 8, with one function whose counters all have one value. */
static void invent_run(struct pk_sink *sink, const char *name, uint64_t count)
{
    size_t names_nbytes = 2 + strlen(name);
    const uint64_t header[] = {PK_RAW_MAGIC_64, 8, 0, 1, 0, NCOUNTERS, 0, names_nbytes, 0, 0, 1};
    const uint64_t record[] = {pk_md5(pk_text_of(name)), 1, 0, 0, 0, NCOUNTERS};
    for (size_t i = 0; i < PK_COUNT_OF(header); i++)
        pk_put_le64(sink, header[i]);
    for (size_t i = 0; i < PK_COUNT_OF(record); i++)
        pk_put_le64(sink, record[i]);
    for (size_t i = 0; i < NCOUNTERS; i++)
        pk_put_le64(sink, count);
    pk_put_uleb(sink, strlen(name));
    pk_put_uleb(sink, 0); /* not compressed */
    pk_put_string(sink, name);
    pk_put_padding8(sink, names_nbytes);
}

/* As collect does, which drains the sums of a layout and never folds them. */
TEST(a_new_layout_has_none_of_the_sums_of_a_forgotten_one)
{
    static const char *const functions[] = {"a", "b", "a_longer_name_moves_what_comes_after_it"};
    struct pk_names *names = pk_names_new();
    struct pk_raw_reader reader;
    pk_raw_reader_init(&reader, pk_names_namer(names), NULL);
    for (size_t i = 0; i < PK_COUNT_OF(functions); i++) {
        struct pk_sink sink = PK_MEMORY_SINK;
        invent_run(&sink, functions[i], i + 1);
        const struct pk_file file = {.path = "run", .data = sink.buffer, .size = sink.used};
        struct pk_instr_profile profile = {0};
        assert_null(pk_raw_scan(&reader, &file, &profile));
        const struct pk_raw_run *run = reader.runs.items;
        assert_null(run->known->sums);
        assert_int_equal(
            pk_layout_sums_add(run, pk_source_of(i, 0), 10, PK_MAX_COUNT, reader.kernels),
            PK_SUM_ADDED);
        pk_layout_sums_drain(run->known, sink.buffer, sink.buffer);
        for (size_t j = 0; j < NCOUNTERS; j++)
            assert_int_equal(pk_load_le64(sink.buffer + j * 8), 10 * (i + 1));
        pk_raw_forget_stale(&reader);
        assert_int_equal(reader.known.count, 1);
        pk_instr_free(&profile);
        pk_sink_free(&sink);
    }
    pk_raw_reader_free(&reader);
    pk_names_free(names);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_layout_has_none_of_the_sums_of_a_forgotten_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
