/*
 * driver.c - calls the library as its arguments say, so that tests can be written in Python.
 *
 * NAME=VALUE sets an option for the next verb. path=, bytes= and "opened" list an input. Verbs
 * take profiles from a stack and leave their results on it.
 *
 * After "starve", the whole job is repeated with each allocation failing in turn, alone and then
 * with all that follow. Every run must end in PK_ERR_NOMEM, or with the first run's output.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <locale.h>
#include <profkit.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_ITEMS = 16, MAX_OUTPUT_NBYTES = 64 << 20, EXIT_MISBEHAVED = 3 };

static atomic_long nallocations;
static long first_failure, last_failure; /* 0 for none */

#ifndef KEEPS_MALLOC
// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,misc-use-internal-linkage)
#define UNCHECKED __attribute__((no_sanitize("address"))) /* it may run before that has started */

static _Thread_local bool is_spared;

/* AddressSanitizer calls this in each new thread, and aborts if it fails. */
int __real_pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes);
UNCHECKED int __wrap_pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes)
{
    is_spared = true;
    int errnum = __real_pthread_getattr_np(thread, attributes);
    is_spared = false;
    return errnum;
}

/* These replace the C library's, so that its own allocations and zlib's fail too. */
#define REPLACE(name, parameters, arguments)                                               \
    void *__interceptor_##name parameters __attribute__((weak));                           \
    void *__libc_##name parameters;                                                        \
    UNCHECKED void *name parameters                                                        \
    {                                                                                      \
        long number = is_spared ? -1 : ++nallocations;                                     \
        if (number < first_failure || number > last_failure)                               \
            return (__interceptor_##name ? __interceptor_##name : __libc_##name)arguments; \
        errno = ENOMEM;                                                                    \
        return NULL;                                                                       \
    }
REPLACE(malloc, (size_t size), (size))
REPLACE(calloc, (size_t count, size_t size), (count, size))
REPLACE(realloc, (void *memory, size_t size), (memory, size))

/* Otherwise each of the many threads maps and clears a second stack. */
UNCHECKED const char *__asan_default_options(void)
{
    return "detect_stack_use_after_return=0";
}

/* glibc's regcomp() itself loses a few bytes when it runs out of memory. */
const char *__lsan_default_suppressions(void)
{
    return "leak:^re_node_set_init_copy$";
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,misc-use-internal-linkage)

void *reallocarray(void *memory, size_t count, size_t size)
{
    size_t nbytes;
    return __builtin_mul_overflow(count, size, &nbytes) ? NULL : realloc(memory, nbytes);
}
#endif

/* Nothing here allocates, so that only the library's allocations fail. */
static char output[MAX_OUTPUT_NBYTES], expected[MAX_OUTPUT_NBYTES];
static size_t output_nbytes;

__attribute__((format(printf, 1, 2))) static void say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    output_nbytes +=
        (size_t)vsnprintf(output + output_nbytes, sizeof output - output_nbytes, format, args);
    va_end(args);
}

static void say_name(const char *name, uint64_t md5)
{
    if (name)
        say("\"%s\"", name);
    else
        say("%" PRIu64, md5);
}

static void say_observed(const struct pk_observed *values, size_t count)
{
    say("[");
    for (size_t i = 0; i < count; i++) {
        say("(");
        say_name(values[i].name, values[i].value);
        say(",%" PRIu64 "),", values[i].count);
    }
    say("],");
}

static void say_frames(const struct pk_frame *frames, size_t count)
{
    say("[");
    for (const struct pk_frame *frame = frames; frame < frames + count; frame++) {
        say("(");
        say_name(frame->name, frame->md5);
        say(",%u,%u,%u,%d),", frame->line, frame->discriminator, frame->column, frame->is_inlined);
    }
    say("],");
}

/* Each item becomes a line that Python can read as a tuple. */
static bool say_function(void *context, const struct pk_counted_function *function)
{
    (void)context;
    say("\"%s\",%" PRIu64 ",%" PRIu64 ",[", function->name, function->md5, function->hash);
    for (size_t i = 0; i < function->ncounters; i++)
        say("%" PRIu64 ",", function->counters[i]);
    say("],[");
    for (size_t i = 0; i < function->bitmap_nbytes; i++)
        say("%d,", function->bitmap[i]);
    say("],[");
    for (size_t i = 0; i < function->nsites; i++) {
        say("(%d,", (int)function->sites[i].kind);
        say_observed(function->sites[i].values, function->sites[i].nvalues);
        say("),");
    }
    say("]\n");
    return true;
}

static bool say_context(void *context, const struct pk_sampled_context *sampled)
{
    (void)context;
    say_frames(sampled->frames, sampled->nframes);
    say("%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",(%d,%d,%d),[", sampled->total, sampled->head,
        sampled->checksum, sampled->was_inlined, sampled->should_be_inlined, sampled->is_duplicate);
    for (size_t i = 0; i < sampled->nlines; i++) {
        const struct pk_sampled_line *line = &sampled->lines[i];
        say("(%u,%u,%" PRIu64 ",", line->line, line->discriminator, line->count);
        say_observed(line->targets, line->ntargets);
        say_observed(line->vtables, line->nvtables);
        say("),");
    }
    say("]\n");
    return true;
}

static bool say_allocation(void *context, const struct pk_heap_context *allocated)
{
    (void)context;
    say_frames(allocated->frames, allocated->nframes);
    say("%" PRIu64 ",%" PRIu64 ",{", allocated->nallocations, allocated->nbytes);
    for (size_t i = 0; i < allocated->nmeasures; i++)
        say("\"%s\":%" PRIu64 ",", allocated->measures[i].name, allocated->measures[i].value);
    say("}\n");
    return true;
}

static struct pk_error *dump(const struct pk_profile *profile)
{
    say("%" PRIu64 "\n", pk_profile_traits(profile));
    struct pk_error *err = pk_profile_each_function(profile, say_function, NULL);
    err = err ? err : pk_profile_each_context(profile, say_context, NULL);
    return err ? err : pk_profile_each_allocation(profile, say_allocation, NULL);
}

static void say_comparison(const struct pk_comparison *comparison)
{
    say("%.9f\n", pk_comparison_similarity(comparison));
    const struct pk_difference *difference;
    for (size_t i = 0; (difference = pk_comparison_difference(comparison, i)); i++) {
        say("%d,", (int)difference->kind);
        say_name(difference->name, difference->md5);
        say(",%" PRIu64 ",%" PRIu64 ",%.9f,%.9f\n", difference->count_before,
            difference->count_after, difference->share_before, difference->share_after);
    }
}

static void print_note(void *context, const char *message)
{
    (void)context;
    if (!first_failure)
        (void)fprintf(stderr, "%s\n", message);
}

struct machine {
    char **settings; /* the words since the last verb */
    size_t nsettings;
    struct pk_merge_input inputs[MAX_ITEMS];
    size_t ninputs;
    struct pk_profile *stack[MAX_ITEMS];
    size_t depth;
};

static const char *value_in(const char *word, const char *name)
{
    size_t length = strlen(name);
    return strncmp(word, name, length) == 0 && word[length] == '=' ? word + length + 1 : NULL;
}

static const char *text(const struct machine *m, const char *name)
{
    for (size_t i = m->nsettings; i-- > 0;)
        if (value_in(m->settings[i], name))
            return value_in(m->settings[i], name);
    return NULL;
}

static uint32_t number(const struct machine *m, const char *name)
{
    return text(m, name) ? (uint32_t)strtoul(text(m, name), NULL, 10) : 0;
}

static double real(const struct machine *m, const char *name, double otherwise)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    double value = text(m, name) ? strtod_l(text(m, name), NULL, plain) : otherwise;
    freelocale(plain);
    return value;
}

/* Read-only, so that a write to it is a crash. */
static void map_file(const char *path, struct pk_merge_input *input)
{
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        exit(EXIT_MISBEHAVED);
    input->nbytes = (size_t)lseek(fd, 0, SEEK_END);
    input->data = input->nbytes ? mmap(NULL, input->nbytes, PROT_READ, MAP_PRIVATE, fd, 0) : "";
    close(fd);
}

/* Ends the inputs too, so that a result that still needs them is caught. */
static void forget_inputs(struct machine *m)
{
    while (m->ninputs) {
        const struct pk_merge_input *input = &m->inputs[--m->ninputs];
        pk_profile_free((struct pk_profile *)input->profile);
        if (input->nbytes)
            munmap((void *)input->data, input->nbytes);
    }
}

static void list_input(struct machine *m, const char *word)
{
    struct pk_merge_input input = {sizeof input, real(m, "weight", 1)};
    if (strcmp(word, "opened") == 0)
        input.profile = m->stack[--m->depth];
    else if (value_in(word, "bytes"))
        map_file(value_in(word, "bytes"), &input);
    else if (!(input.path = value_in(word, "path")))
        return;
    m->inputs[m->ninputs++] = input;
}

#define HEAD sizeof options, number(m, "flags"), print_note, NULL

static struct pk_error *merge(struct machine *m, struct pk_profile **made)
{
    const char *binary = text(m, "binary");
    const struct pk_read_options options = {HEAD, number(m, "threads"), &binary, binary != NULL};
    return pk_profile_merge(m->inputs, m->ninputs, &options, made);
}

static struct pk_error *generate(struct machine *m, struct pk_profile **made)
{
    const char *paths[MAX_ITEMS];
    uint64_t weights[MAX_ITEMS];
    for (size_t i = 0; i < m->ninputs; i++) {
        paths[i] = m->inputs[i].path;
        weights[i] = (uint64_t)m->inputs[i].weight;
    }
    const char *other = text(m, "other");
    const struct pk_generate_options options = {HEAD,
                                                number(m, "threads"),
                                                text(m, "debug"),
                                                NULL,
                                                text(m, "weight") ? weights : NULL,
                                                number(m, "pid"),
                                                number(m, "gcc"),
                                                &other,
                                                other != NULL};
    return pk_profile_generate(text(m, "binary"), paths, m->ninputs, &options, made);
}

static struct pk_error *transform(struct machine *m, struct pk_profile **made)
{
    const struct pk_transform_options options = {
        HEAD,           real(m, "scale", 0), number(m, "cold"), number(m, "depth"), text(m, "keep"),
        text(m, "drop")};
    struct pk_error *err = pk_profile_transform(m->stack[m->depth - 1], &options, made);
    pk_profile_free(m->stack[--m->depth]);
    return err;
}

static struct pk_error *use_two(struct machine *m, const char *verb, struct pk_profile **made)
{
    struct pk_profile **two = &m->stack[m->depth -= 2];
    struct pk_comparison *comparison = NULL;
    struct pk_error *err;
    if (strcmp(verb, "supplement") == 0) {
        const struct pk_supplement_options options = {HEAD};
        err = pk_profile_supplement(two[0], two[1], &options, made);
    } else if (strcmp(verb, "subtract") == 0) {
        const struct pk_subtract_options options = {HEAD};
        err = pk_profile_subtract(two[0], two[1], &options, made);
    } else {
        const struct pk_compare_options options = {HEAD};
        err = pk_profile_compare(two[0], two[1], &options, &comparison);
    }
    pk_profile_free(two[0]);
    pk_profile_free(two[1]);
    if (comparison)
        say_comparison(comparison);
    pk_comparison_free(comparison);
    return err;
}

static struct pk_error *write_top(struct machine *m)
{
    const struct pk_write_options options = {HEAD,
                                             number(m, "threads"),
                                             number(m, "limit"),
                                             (enum pk_format)number(m, "format"),
                                             number(m, "llvm"),
                                             number(m, "gcc"),
                                             number(m, "heap")};
    if (text(m, "to"))
        return pk_profile_write(m->stack[m->depth - 1], text(m, "to"), &options);
    void *data;
    size_t nbytes;
    struct pk_error *err =
        pk_profile_write_memory(m->stack[m->depth - 1], &options, &data, &nbytes);
    if (!err)
        memcpy(output + output_nbytes, data, nbytes);
    output_nbytes += nbytes;
    free(data);
    return err;
}

static bool say_source_file(void *context, const struct pk_coverage_file *file)
{
    say("(\"%s\", {", file->path);
    for (size_t i = 0; i < file->nlines; i++)
        say("%" PRIu32 ": %" PRIu64 ", ", file->lines[i].line, file->lines[i].count);
    say("}, [");
    for (const struct pk_coverage_branch *branch = file->branches;
         branch < file->branches + file->nbranches; branch++) {
        if (branch->can_be_true)
            say("(%" PRIu32 ", %" PRIu64 "), ", branch->line, branch->true_count);
        if (branch->can_be_false)
            say("(%" PRIu32 ", %" PRIu64 "), ", branch->line, branch->false_count);
    }
    say("], {");
    for (size_t i = 0; i < file->nfunctions; i++)
        say("\"%s\": (%" PRIu32 ", %" PRIu64 "), ", file->functions[i].name,
            file->functions[i].line, file->functions[i].count);
    say("}, [");
    const struct pk_coverage_tally tallies[] = {file->line_tally, file->branch_tally,
                                                file->function_tally, file->region_tally,
                                                file->mcdc_tally};
    for (size_t i = 0; i < sizeof tallies / sizeof *tallies; i++)
        say("(%" PRIu64 ", %" PRIu64 "), ", tallies[i].total, tallies[i].covered);
    say("])\n");
    return !text(context, "stop");
}

static struct pk_error *cover(struct machine *m)
{
    const struct pk_coverage_options options = {HEAD,
                                                .nthreads = number(m, "threads"),
                                                .architecture = text(m, "arch"),
                                                .path_from = text(m, "from"),
                                                .path_to = text(m, "to"),
                                                .keep = text(m, "keep"),
                                                .drop = text(m, "drop")};
    const char *binaries[] = {text(m, "binary"), text(m, "other")};
    return pk_profile_each_source_file(m->depth ? m->stack[m->depth - 1] : NULL, binaries,
                                       binaries[1] ? 2 : 1, &options, say_source_file, m);
}

static void say_staleness(const struct pk_staleness *staleness)
{
    say("(%.6f, [", pk_staleness_fit(staleness));
    const struct pk_stale_function *function;
    for (size_t i = 0; (function = pk_staleness_function(staleness, i)); i++)
        say("(%d, \"%s\", \"%s\", %" PRIu64 "), ", (int)function->cause,
            function->name ? function->name : "", function->new_name ? function->new_name : "",
            function->count);
    say("])\n");
}

static struct pk_error *check_or_carry(struct machine *m, const char *verb,
                                       struct pk_profile **made)
{
    const struct pk_profile *profile = m->stack[m->depth - 1];
    const char *from = text(m, "from");
    const char *binary = text(m, "binary");
    struct pk_staleness *staleness;
    struct pk_error *err;
    if (strcmp(verb, "check") == 0) {
        const struct pk_staleness_options options = {HEAD, number(m, "threads")};
        err = pk_profile_check(profile, &binary, binary != NULL, &options, &staleness);
    } else {
        const struct pk_carry_options options = {HEAD, number(m, "threads"), text(m, "patch")};
        err = pk_profile_carry(profile, &from, from != NULL, &binary, binary != NULL, &options,
                               made, &staleness);
    }
    if (staleness)
        say_staleness(staleness);
    pk_staleness_free(staleness);
    return err;
}

static struct pk_error *obey(struct machine *m, const char *verb)
{
    struct pk_profile *made = NULL;
    struct pk_error *err;
    if (strcmp(verb, "merge") == 0)
        err = merge(m, &made);
    else if (strcmp(verb, "generate") == 0)
        err = generate(m, &made);
    else if (strcmp(verb, "transform") == 0)
        err = transform(m, &made);
    else if (strcmp(verb, "subtract") == 0 || strcmp(verb, "compare") == 0 ||
             strcmp(verb, "supplement") == 0)
        err = use_two(m, verb, &made);
    else if (strcmp(verb, "check") == 0 || strcmp(verb, "carry") == 0)
        err = check_or_carry(m, verb, &made);
    else if (strcmp(verb, "write") == 0)
        err = write_top(m);
    else if (strcmp(verb, "cover") == 0)
        err = cover(m);
    else if (strcmp(verb, "dump") == 0)
        err = dump(m->stack[m->depth - 1]);
    else
        exit(EXIT_MISBEHAVED);
    forget_inputs(m);
    if (made && err)
        exit(EXIT_MISBEHAVED);
    if (made)
        m->stack[m->depth++] = made;
    return err;
}

static struct pk_error *run(char **words)
{
    struct machine m = {words};
    struct pk_error *err = NULL;
    output_nbytes = 0;
    for (; *words && !err; words++) {
        if (strchr(*words, '=') || strcmp(*words, "opened") == 0) {
            m.nsettings++;
            list_input(&m, *words);
        } else {
            err = obey(&m, *words);
            m.settings = words + 1;
            m.nsettings = 0;
        }
    }
    while (m.depth)
        pk_profile_free(m.stack[--m.depth]);
    return err;
}

static int lowest_free_descriptor(void)
{
    int fd = open("/", O_RDONLY);
    if (fd >= 0)
        close(fd);
    return fd;
}

static int starve(char **words)
{
    size_t expected_nbytes = output_nbytes;
    memcpy(expected, output, output_nbytes);
    int descriptor = lowest_free_descriptor();
    long nrefusals = 0;
    long nwrong = 0;
    for (int stays_out = 0; stays_out < 2; stays_out++) {
        for (long turn = 1;; turn++) {
            nallocations = 0;
            first_failure = turn;
            last_failure = stays_out ? INT32_MAX : turn;
            struct pk_error *err = run(words);
            bool was_last = nallocations < turn;
            first_failure = last_failure = 0;
            nrefusals += err != NULL;
            bool is_right = err ? pk_error_kind_of(err) == PK_ERR_NOMEM
                                : output_nbytes == expected_nbytes &&
                                      memcmp(output, expected, output_nbytes) == 0;
            if (!is_right && nwrong++ < MAX_ITEMS)
                (void)fprintf(stderr, "allocation %ld: %s\n", turn,
                              err ? pk_error_message(err) : "another output");
            pk_error_free(err);
            if (was_last)
                break;
        }
    }
    printf("%ld\n", nrefusals);
    return nwrong || descriptor != lowest_free_descriptor() ? EXIT_MISBEHAVED : 0;
}

int main(int argc, char **argv)
{
    if (argc < 2 || !setlocale(LC_ALL, ""))
        return EXIT_MISBEHAVED;
    bool starves = strcmp(argv[1], "starve") == 0;
    struct pk_error *err = run(argv + 1 + starves);
    if (err) {
        (void)fprintf(stderr, "error %d: %s\n", (int)pk_error_kind_of(err), pk_error_message(err));
        pk_error_free(err);
        return 1;
    }
    if (starves)
        return starve(argv + 2);
    return fwrite(output, 1, output_nbytes, stdout) == output_nbytes ? 0 : EXIT_MISBEHAVED;
}
