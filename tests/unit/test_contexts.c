#include "sample/contexts.h"
#include "sample/format/read.h"
#include "sample/format/write.h"
#include "unit.h"

struct fixture {
    struct pk_functions functions;
    struct pk_sample_profile *profile;
};

static void load(struct fixture *f, const char *text)
{
    assert_true(pk_functions_init(&f->functions));
    f->profile = pk_sample_new(&f->functions);
    const struct pk_file file = {"test", (const uint8_t *)text, strlen(text), false};
    struct pk_sample_reader reader;
    assert_true(pk_sample_reader_init(&reader, &f->functions, (struct pk_sample_read_options){0}));
    assert_null(pk_sample_read(&reader, &file, f->profile));
    pk_sample_reader_free(&reader);
}

static void unload(struct fixture *f)
{
    pk_sample_free(f->profile);
    pk_functions_free(&f->functions);
}

/* The caller frees it. */
static char *text_of(struct fixture *f)
{
    struct pk_sink sink = PK_MEMORY_SINK;
    assert_null(pk_sample_write(
        f->profile, &(struct pk_sample_write_options){.encoding = PK_SAMPLE_TEXT}, &sink, NULL));
    pk_put_byte(&sink, '\0');
    return (char *)sink.buffer;
}

static void expect_text(struct fixture *f, const char *expected)
{
    char *text = text_of(f);
    assert_string_equal(text, expected);
    free(text);
}

static struct pk_node *find(struct fixture *f, const char *context)
{
    return pk_find_context(f->profile, pk_text_of(context));
}

TEST(finds_and_lists_contexts)
{
    struct fixture f;
    load(&f, "[a]:1:0\n[a:1 @ b:2.3 @ c]:2:0\n[a:2 @ c]:4:0\n[c]:8:0\n");
    assert_int_equal(find(&f, "a:1 @ b:2.3 @ c")->samples.total, 2);
    assert_ptr_equal(find(&f, "a:1 @ b:2.3 @ c")->caller->caller, find(&f, "a"));
    assert_false(find(&f, "a:1 @ b")->samples.exist);
    assert_null(find(&f, "a:1 @ b:2 @ c"));
    assert_null(find(&f, ""));

    pk_node_list found = {0};
    assert_true(pk_list_contexts(&f.profile->root, &found));
    assert_int_equal(found.count, 4);
    for (size_t i = 0; i < found.count; i++)
        assert_int_equal(found.items[i]->samples.total, 1 << i);
    free(found.items);
    unload(&f);
}

static void promote(struct fixture *f, struct pk_node *context)
{
    struct pk_promotion promotion = {.profile = f->profile, .arena = &f->profile->arena};
    assert_true(
        pk_promote_context(&promotion, pk_base_profile(f->profile, context->function), context));
}

TEST(promotion_adds_once_and_merges_where_nodes_meet)
{
    struct fixture f;
    load(&f, "[m:1 @ a]:10:1\n 1: 10\n[m:1 @ a:2 @ b]:20:2\n[m:1 @ a:3 @ c]:7:0\n"
             "[a]:100:4\n 1: 100\n[a:2 @ b]:200:8\n");
    struct pk_node *context = find(&f, "m:1 @ a");
    for (int round = 0; round < 2; round++) {
        promote(&f, context);
        expect_text(&f, "[a:2 @ b]:220:10\n[a]:110:5\n 1: 110\n[a:3 @ c]:7:0\n");
    }
    unload(&f);
}

TEST(recursion_moves_each_level_up_by_one)
{
    struct fixture f;
    load(&f, "[f]:1:0\n[f:1 @ f]:2:0\n[f:1 @ f:1 @ f]:4:0\n[f:1 @ f:1 @ f:1 @ f]:8:0\n"
             "[f:1 @ f:2 @ g]:16:0\n[f:1 @ f:1 @ f:2 @ g]:32:0\n");
    promote(&f, find(&f, "f:1 @ f"));
    expect_text(
        &f, "[f:1 @ f:2 @ g]:32:0\n[f:2 @ g]:16:0\n[f:1 @ f:1 @ f]:8:0\n[f:1 @ f]:4:0\n[f]:3:0\n");
    unload(&f);
}

enum { NCONTEXTS = 60, NFUNCTIONS = 3 };

/*
 * Each context has its own bit as its count, so a sample that is lost or doubled shows in the sums.
 */
static char *random_trie(uint64_t sums[NFUNCTIONS])
{
    struct pk_sink sink = PK_MEMORY_SINK;
    for (unsigned i = 0; i < NCONTEXTS; i++) {
        pk_put_byte(&sink, '[');
        for (size_t depth = random_below(6); depth; depth--)
            pk_putf(&sink, "f%d:%d @ ", (int)random_below(NFUNCTIONS), (int)random_below(2));
        size_t leaf = random_below(NFUNCTIONS);
        uint64_t bit = UINT64_C(1) << i;
        sums[leaf] += bit;
        pk_putf(&sink,
                "f%zu]:%" PRIu64 ":%" PRIu64 "\n 1: %" PRIu64 " x:%" PRIu64 "\n 2: y:%" PRIu64 "\n",
                leaf, bit, bit, bit, bit, bit);
    }
    pk_put_byte(&sink, '\0');
    return (char *)sink.buffer;
}

static void expect_sums(struct fixture *f, const uint64_t sums[NFUNCTIONS])
{
    for (unsigned i = 0; i < NFUNCTIONS; i++) {
        const char name[] = {'f', (char)('0' + i)};
        pk_node_list found = {0};
        assert_true(pk_list_contexts(&f->profile->root, &found));
        uint64_t sum = 0;
        for (size_t j = 0; j < found.count; j++) {
            if (found.items[j]->function != pk_md5((struct pk_text){name, sizeof name}))
                continue;
            const struct pk_samples *samples = &found.items[j]->samples;
            assert_int_equal(samples->head, samples->total);
            assert_int_equal(samples->body.items[0].count, samples->total);
            assert_int_equal(samples->body.items[1].count, samples->total);
            assert_int_equal(samples->inlinees.items[0]->samples.total, samples->total);
            sum += samples->total;
        }
        assert_int_equal(sum, sums[i]);
        free(found.items);
    }
}

/* Promotes random contexts until only base profiles are left, and returns their text. */
static char *promote_all(const char *text, const uint64_t sums[NFUNCTIONS])
{
    struct fixture f;
    load(&f, text);
    for (size_t ndeep = 1; ndeep;) {
        pk_node_list contexts = {0};
        assert_true(pk_list_contexts(&f.profile->root, &contexts));
        ndeep = 0;
        for (size_t i = 0; i < contexts.count; i++)
            ndeep += contexts.items[i]->caller != &f.profile->root;
        for (size_t n = 0; n < 8; n++) { /* later picks may have been emptied by earlier ones */
            struct pk_node *context = contexts.items[random_below(contexts.count)];
            if (context->caller != &f.profile->root && random_below(2))
                context = context->caller;
            promote(&f, context);
            expect_sums(&f, sums);
        }
        free(contexts.items);
    }
    char *result = text_of(&f);
    unload(&f);
    return result;
}

TEST(promotion_in_any_order_conserves_samples)
{
    for (int round = 0; round < 40; round++) {
        uint64_t sums[NFUNCTIONS] = {0};
        char *text = random_trie(sums);
        char *first = promote_all(text, sums);
        char *second = promote_all(text, sums);
        assert_string_equal(first, second);
        free(first);
        free(second);
        free(text);
    }
}

TEST(a_line_that_is_removed_takes_its_targets_along)
{
    struct fixture f;
    load(&f, "f:0:0\n 1: 10 a:6 b:4\n 2: 3 a:3\n 3: 1\n");
    uint64_t a = pk_md5(pk_text_of("a"));
    struct pk_count keys[] = {
        {pk_location(3, 0), a}, {pk_location(2, 0), PK_THE_LINE_ITSELF}, {pk_location(1, 0), a}};
    pk_counts_remove(&find(&f, "f")->samples.body, keys, PK_COUNT_OF(keys));
    expect_text(&f, "f:0:0\n 1: 10 b:4\n 3: 1\n");
    unload(&f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_and_lists_contexts),
        cmocka_unit_test(promotion_adds_once_and_merges_where_nodes_meet),
        cmocka_unit_test(recursion_moves_each_level_up_by_one),
        cmocka_unit_test(promotion_in_any_order_conserves_samples),
        cmocka_unit_test(a_line_that_is_removed_takes_its_targets_along),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
