/* test_contract.c - what profkit.h promises about structs, threads, stacks and signals. */
#include "unit/unit.h"

#include <math.h>
#include <profkit.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static const char counters[] = ":ir\nf\n1\n2\n10\n4\n1\n0\n1\n2\nf:1\ng:9\n\ng\n2\n1\n0\n";
static const char samples[] = "[main:1 @ f]:30:2\n 1: 30 g:4\n[main]:9:1\n 1: 9 f:2\n";
static const char heap[] =
    "---\nHeapProfileRecords:\n- GUID: f\n  AllocSites:\n"
    "  - Callstack: [{Function: f, LineOffset: 1, Column: 2, IsInlineFrame: false}]\n"
    "    MemInfoBlock: {AllocCount: 3}\n"
    "  - Callstack: [{Function: f, LineOffset: 2, Column: 2, IsInlineFrame: false}]\n"
    "    MemInfoBlock: {AllocCount: 4}\n";

static void succeeds(struct pk_error *err)
{
    assert_string_equal(err ? pk_error_message(err) : "", "");
}

static void fails(struct pk_error *err, enum pk_error_kind kind)
{
    assert_int_equal(err ? pk_error_kind_of(err) : 0, kind);
    pk_error_free(err);
}

static struct pk_profile *open_text(const char *text)
{
    struct pk_profile *profile;
    succeeds(pk_profile_open_memory(text, strlen(text), NULL, &profile));
    return profile;
}

/* NULL if that fails. */
static char *text_of(const struct pk_profile *profile)
{
    const struct pk_write_options options = {
        sizeof options, .format = pk_profile_traits(profile) & PK_TRAIT_HEAP ? PK_FORMAT_HEAP_YAML
                                                                             : PK_FORMAT_TEXT};
    void *text;
    size_t nbytes;
    pk_error_free(pk_profile_write_memory(profile, &options, &text, &nbytes));
    return text;
}

TEST(options_may_be_older_or_newer)
{
    struct pk_profile *profile = open_text(counters);
    struct pk_profile *result = profile;
    struct {
        struct pk_transform_options known;
        uint64_t added;
    } options = {{0}};
    fails(pk_profile_transform(profile, &options.known, &result), PK_ERR_USAGE);
    assert_null(result);
    options.known.size = sizeof options;
    succeeds(pk_profile_transform(profile, &options.known, &result));
    pk_profile_free(result);
    options.added = 1;
    fails(pk_profile_transform(profile, &options.known, &result), PK_ERR_UNSUPPORTED);

    options.known.keep = "(";
    options.known.size = sizeof options.known;
    fails(pk_profile_transform(profile, &options.known, &result), PK_ERR_USAGE);
    options.known.size = offsetof(struct pk_transform_options, keep);
    succeeds(pk_profile_transform(profile, &options.known, &result));
    pk_profile_free(result);
    options.known.flags = PK_TRANSFORM_SPARSE << 1;
    fails(pk_profile_transform(profile, &options.known, &result), PK_ERR_UNSUPPORTED);
    pk_profile_free(profile);
}

TEST(an_array_of_inputs_steps_by_their_size)
{
    struct {
        struct pk_merge_input known;
        uint64_t added;
    } inputs[] = {{{sizeof *inputs, 2, .data = samples, .nbytes = strlen(samples)}},
                  {{sizeof *inputs, 0.1, .data = samples, .nbytes = strlen(samples)}}};
    struct pk_profile *merged;
    succeeds(pk_profile_merge(&inputs[0].known, 2, NULL, &merged));
    char *text = text_of(merged);
    assert_non_null(strstr(text, "[main:1 @ f]:63:5\n"));
    free(text);
    pk_profile_free(merged);

    const double bad[] = {0, -1, NAN, INFINITY, 1e20, 1e-300};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        inputs[1].known.weight = bad[i];
        fails(pk_profile_merge(&inputs[0].known, 2, NULL, &merged), PK_ERR_USAGE);
    }
    inputs[1].known = (struct pk_merge_input){sizeof *inputs, 1};
    fails(pk_profile_merge(&inputs[0].known, 2, NULL, &merged), PK_ERR_USAGE);
}

TEST(nothing_is_an_empty_profile)
{
    struct pk_profile *empty[2];
    succeeds(pk_profile_open_memory(NULL, 0, NULL, &empty[0]));
    succeeds(pk_profile_merge(NULL, 0, NULL, &empty[1]));
    assert_int_equal(pk_profile_traits(empty[0]) | pk_profile_traits(empty[1]), 0);
    pk_profile_free(empty[0]);
    pk_profile_free(empty[1]);
    pk_profile_free(NULL);
    pk_comparison_free(NULL);
    pk_error_free(NULL);
}

static bool stop_at_function(void *count, const struct pk_counted_function *item)
{
    *(size_t *)count += item != NULL;
    return false;
}

static bool stop_at_context(void *count, const struct pk_sampled_context *item)
{
    *(size_t *)count += item != NULL;
    return false;
}

static bool stop_at_allocation(void *count, const struct pk_heap_context *item)
{
    *(size_t *)count += item != NULL;
    return false;
}

TEST(a_visit_can_stop_and_sees_only_its_kind)
{
    const char *const texts[] = {counters, samples, heap};
    for (size_t kind = 0; kind < 3; kind++) {
        struct pk_profile *profile = open_text(texts[kind]);
        size_t counts[3] = {0};
        succeeds(pk_profile_each_function(profile, stop_at_function, &counts[0]));
        succeeds(pk_profile_each_context(profile, stop_at_context, &counts[1]));
        succeeds(pk_profile_each_allocation(profile, stop_at_allocation, &counts[2]));
        for (size_t i = 0; i < 3; i++)
            assert_int_equal(counts[i], i == kind);
        pk_profile_free(profile);
    }
}

static void note_thread(void *thread, const char *message)
{
    assert_non_null(strstr(message, "bad one"));
    *(pthread_t *)thread = pthread_self();
}

TEST(notes_come_on_the_callers_thread)
{
    pthread_t thread = 0;
    const struct pk_read_options options = {sizeof options, PK_READ_SKIP_BAD, note_thread, &thread};
    const struct pk_merge_input input = {sizeof input, 1, NULL, "\1\2\3", 3, "bad one"};
    struct pk_profile *profile;
    fails(pk_profile_merge(&input, 1, &options, &profile), PK_ERR_MALFORMED);
    assert_true(pthread_equal(thread, pthread_self()));
}

/* Returns the profile's text, after all else that can be done with it. NULL if anything fails. */
static void *use_in_every_way(void *profile)
{
    const struct pk_transform_options options = {
        sizeof options, PK_TRANSFORM_FLATTEN | PK_TRANSFORM_SPARSE, .scale = 3};
    const struct pk_merge_input inputs[] = {{sizeof *inputs, 1, profile},
                                            {sizeof *inputs, 0.5, profile}};
    struct pk_profile *made[3];
    struct pk_comparison *comparison;
    void *data;
    size_t nbytes;
    size_t count = 0;
    bool failed = pk_profile_transform(profile, &options, &made[0]) ||
                  pk_profile_subtract(profile, profile, NULL, &made[1]) ||
                  pk_profile_merge(inputs, 2, NULL, &made[2]) ||
                  pk_profile_compare(profile, made[0], NULL, &comparison) ||
                  pk_profile_write_memory(profile, NULL, &data, &nbytes) ||
                  pk_profile_each_function(profile, stop_at_function, &count) ||
                  pk_profile_each_context(profile, stop_at_context, &count) ||
                  pk_profile_each_allocation(profile, stop_at_allocation, &count);
    if (failed)
        return NULL;
    for (size_t i = 0; i < 3; i++)
        pk_profile_free(made[i]);
    pk_comparison_free(comparison);
    free(data);
    return text_of(profile);
}

TEST(threads_share_a_profile_which_never_changes)
{
    enum { NTHREADS = 4 };
    const char *const texts[] = {counters, samples, heap};
    for (size_t kind = 0; kind < 3; kind++) {
        struct pk_profile *profile = open_text(texts[kind]);
        char *before = text_of(profile);
        pthread_t threads[NTHREADS];
        for (size_t i = 0; i < NTHREADS; i++)
            assert_int_equal(pthread_create(&threads[i], NULL, use_in_every_way, profile), 0);
        for (size_t i = 0; i < NTHREADS; i++) {
            void *after;
            pthread_join(threads[i], &after);
            assert_non_null(after);
            assert_string_equal(after, before);
            free(after);
        }
        free(before);
        pk_profile_free(profile);
    }
}

enum { DEPTH = 9000 };

static bool find_depth(void *depth, const struct pk_sampled_context *sampled)
{
    *(size_t *)depth = sampled->nframes;
    return true;
}

static void *use_deep_profile(void *text)
{
    struct pk_profile *profile;
    size_t depth = 0;
    if (pk_profile_open_memory(text, strlen(text), NULL, &profile) ||
        pk_profile_each_context(profile, find_depth, &depth) || depth != DEPTH)
        return NULL;
    void *result = use_in_every_way(profile);
    pk_profile_free(profile);
    return result;
}

TEST(a_deep_profile_needs_little_of_the_callers_stack)
{
    static char text[DEPTH * sizeof "f:1 @ " + 100];
    char *end = stpcpy(text, "[");
    for (size_t i = 1; i < DEPTH; i++)
        end = stpcpy(end, "f:1 @ ");
    stpcpy(end, "f]:1:1\n 1: 1\n");
    pthread_attr_t attributes;
    pthread_t thread;
    void *written;
    pthread_attr_init(&attributes);
    assert_int_equal(pthread_attr_setstacksize(&attributes, 128 << 10), 0);
    assert_int_equal(pthread_create(&thread, &attributes, use_deep_profile, text), 0);
    pthread_join(thread, &written);
    pthread_attr_destroy(&attributes);
    assert_non_null(written);
    assert_string_equal(written, text);
    free(written);
}

static void *hang_up_at_first_byte(void *fd)
{
    char byte;
    return read(*(int *)fd, &byte, 1) == 1 && close(*(int *)fd) == 0 ? fd : NULL;
}

TEST(a_closed_pipe_is_an_error_and_no_signal)
{
    static char text[1 << 20]; /* more than a pipe holds */
    memset(text, 'f', sizeof text - 100);
    stpcpy(text + sizeof text - 100, ":1:1\n 1: 1\n");
    struct pk_profile *profile = open_text(text);
    int ends[2];
    pthread_t reader;
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(pthread_create(&reader, NULL, hang_up_at_first_byte, &ends[0]), 0);
    char path[32];
    (void)snprintf(path, sizeof path, "/dev/fd/%d", ends[1]);
    fails(pk_profile_write(profile, path, NULL), PK_ERR_IO);
    close(ends[1]);
    pthread_join(reader, NULL);
    pk_profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_may_be_older_or_newer),
        cmocka_unit_test(an_array_of_inputs_steps_by_their_size),
        cmocka_unit_test(nothing_is_an_empty_profile),
        cmocka_unit_test(a_visit_can_stop_and_sees_only_its_kind),
        cmocka_unit_test(notes_come_on_the_callers_thread),
        cmocka_unit_test(threads_share_a_profile_which_never_changes),
        cmocka_unit_test(a_deep_profile_needs_little_of_the_callers_stack),
        cmocka_unit_test(a_closed_pipe_is_an_error_and_no_signal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
