#include "cli/coverage.h"

#include <stdio.h>

#include "base/paths.h"
#include "base/threads.h"
#include "cli/loading.h"
#include "coverage/binaries.h"
#include "coverage/selection.h"
#include "io/walk.h"
#include "object/format/machines.h"
#include "os/descriptors.h"
#include "profile/load.h"

enum { MAX_NAMED_MISMATCHES = 5 };

/* Below these, the work takes less time than a thread may wait for a core on a busy machine. */
enum { SMALL_PROFILE_NBYTES = 512 << 10, SMALL_NMAPPINGS = 2048 };

const struct pk_choice pk_cov_formats[] = {
    {"text", PK_COV_TEXT, "Text, or for export JSON (the default)."},
    {"json", PK_COV_JSON, "For export: the same as text."},
    {"html", PK_COV_HTML, "For show: web pages."},
    {"lcov", PK_COV_LCOV, "For export: lcov's tracefile."},
    {0},
};

const struct pk_choice pk_cov_rules[] = {
    {"union", PK_RULE_UNION,
     "Each line, branch and function counts once, and is covered if any instantiation ran it (the "
     "default)."},
    {"llvm", PK_RULE_LLVM,
     "As llvm-cov counts, by each function's best instantiation (the default under that name)."},
    {0},
};

struct pk_error *pk_refuse_export_format(const struct pk_cov_args *args)
{
    if (args->format != PK_COV_LCOV && args->format != PK_COV_JSON)
        return NULL;
    return pk_errorf(PK_ERR_USAGE, "%s format should be used with 'llvm-cov export'.",
                     args->format == PK_COV_LCOV ? "lcov" : "json");
}

static const struct pk_listener *listener_of(const struct pk_cov_job *job)
{
    return &job->invocation->console->listener;
}

static bool is_among(const char *word, const pk_word_list *words)
{
    for (size_t i = 0; i < words->count; i++)
        if (words->items[i] == word) /* the very word, not one like it */
            return true;
    return false;
}

/* Only the first operand is a binary. */
static bool sort_operands(struct pk_cov_job *job)
{
    const struct pk_cov_args *args = job->args;
    const pk_word_list *operands = job->invocation->operands;
    bool ok = true;
    for (size_t i = 0; ok && i < operands->count; i++) {
        const char *word = operands->items[i];
        if (i || is_among(word, &args->sources))
            ok = PK_VEC_PUSH(&job->sources, word);
        else if (word[0])
            ok = PK_VEC_PUSH(&job->binaries, (struct pk_cov_binary){.path = word});
    }
    for (size_t i = 0; ok && i < args->objects.count; i++)
        ok = PK_VEC_PUSH(&job->binaries, (struct pk_cov_binary){.path = args->objects.items[i]});
    return ok;
}

static struct pk_error *take_machines(struct pk_cov_job *job)
{
    const pk_word_list *machines = &job->args->machines;
    for (size_t i = 0; i < machines->count; i++)
        if (!pk_is_machine_name(machines->items[i]))
            return pk_errorf(PK_ERR_USAGE, "unknown architecture: %s", machines->items[i]);
    if (machines->count > 1 && machines->count != job->binaries.count)
        return pk_errorf(PK_ERR_USAGE,
                         "number of architectures doesn't match the number of objects");
    for (size_t i = 0; machines->count && i < job->binaries.count; i++)
        job->binaries.items[i].machine = machines->items[i % machines->count];
    return NULL;
}

static struct pk_error *take_equivalences(struct pk_cov_job *job)
{
    const pk_word_list *words = &job->args->equivalences;
    struct pk_path_equivalence *all = pk_arena_array(&job->arena, words->count, sizeof *all);
    if (!all)
        return pk_error_nomem();
    for (size_t i = 0; i < words->count; i++) {
        all[i].to = pk_text_of(words->items[i]);
        all[i].from = pk_text_cut(&all[i].to, ',');
        if (!all[i].from.length || !all[i].to.length)
            return pk_errorf(
                PK_ERR_USAGE,
                "-path-equivalence: invalid argument '%s', must be in format 'from,to'",
                words->items[i]);
    }
    job->options.equivalences = all;
    job->options.nequivalences = words->count;
    return NULL;
}

static bool asks_servers(const struct pk_cov_args *args)
{
    return args->asks_servers.is_given ? args->asks_servers.value
                                       : pk_if_given(getenv("DEBUGINFOD_URLS")) != NULL;
}

struct pk_error *pk_cov_patterns(const struct pk_cov_job *job, struct pk_patterns *patterns,
                                 const pk_word_list *sources)
{
    return pk_patterns_init(patterns, sources->items, sources->count,
                            job->options.rule == PK_RULE_UNION, listener_of(job));
}

static struct pk_error *take_args(struct pk_cov_job *job)
{
    const struct pk_cov_args *args = job->args;
    struct pk_cov_options *options = &job->options;
    if (!pk_if_given(args->profile) != args->has_no_profile)
        return pk_errorf(PK_ERR_USAGE,
                         "exactly one of -instr-profile and -empty-profile must be specified");
    if (!sort_operands(job))
        return pk_error_nomem();
    if (!job->binaries.count && !asks_servers(args) && !args->directories.count)
        return pk_errorf(PK_ERR_USAGE, "No filenames specified! Give the program that ran");
    options->rule = pk_is_llvm_cov(job->invocation->program) ? PK_RULE_LLVM : PK_RULE_UNION;
    if (args->rule != PK_RULE_BY_NAME)
        options->rule = (enum pk_cov_rule)args->rule;
    options->nthreads = args->nthreads ? PK_MIN(args->nthreads, PK_MAX_THREADS) : pk_core_count();
    options->expects_names = args->names_functions && !job->sources.count &&
                             !args->included.count && !args->ignored.count;
    job->catalog.nthreads = options->nthreads;
    job->catalog.compilation_dir = pk_if_given(args->compilation_dir);
    struct pk_error *err = pk_cov_patterns(job, &options->ignored, &args->ignored);
    if (err || (err = pk_cov_patterns(job, &options->included, &args->included)) ||
        (err = take_equivalences(job)))
        return err;
    return take_machines(job);
}

static struct pk_error *load_profile(struct pk_cov_job *job)
{
    struct pk_inputs inputs = {0};
    struct pk_load_options options = PK_DEFAULT_LOAD_OPTIONS;
    const struct pk_listener quiet = {.note = listener_of(job)->note,
                                      .context = listener_of(job)->context};
    options.kind = PK_KIND_INSTR;
    options.ignores_heap = true;
    options.nthreads = job->args->nthreads;
    options.listener = &quiet;
    options.merges_unless_indexed = true;
    options.as_stored = true;
    struct pk_error *err = pk_inputs_add(&inputs, pk_text_of(job->args->profile));
    if (!err)
        err = pk_check_not_empty(&inputs, job->args->profile);
    if (!err)
        err = pk_guard_inputs(&inputs, job->invocation->output);
    if (!err)
        err = pk_profile_load(job->profile = pk_profile_new(NULL), &inputs, &options);
    pk_inputs_free(&inputs);
    return err;
}

/* The profile is read while the first binary is, which only one thread can scan. */
static struct pk_error *load_part(void *context, unsigned thread, size_t item)
{
    (void)thread;
    struct pk_cov_job *job = context;
    if (!item)
        return pk_cov_catalog_add(&job->catalog, job->binaries.items, job->binaries.count);
    return job->args->has_no_profile ? NULL : load_profile(job);
}

/* LLVM puts the file that is at fault in quotes. */
static struct pk_error *reword(const struct pk_cov_job *job, struct pk_error *cause)
{
    if (!cause || cause->kind == PK_ERR_NOMEM)
        return cause;
    struct pk_error *err = NULL;
    for (size_t i = 0; !err && i <= job->binaries.count; i++) {
        const char *path = i ? job->binaries.items[i - 1].path : job->args->profile;
        const char *text = path ? pk_error_text(cause, path) : cause->message;
        if (text != cause->message)
            err = pk_error_from(cause, "failed to load coverage: '%s': %s", path, text);
    }
    if (!err)
        err = pk_error_from(cause, "failed to load coverage: %s", cause->message);
    pk_error_free(cause);
    return err;
}

static struct pk_error *check_times(const struct pk_cov_job *job)
{
    const char *path = job->args->profile;
    struct pk_status profile;
    if (job->args->has_no_profile || strcmp(path, "-") == 0)
        return NULL;
    int errnum = pk_status_of(path, &profile);
    if (errnum)
        return pk_errorf(PK_ERR_IO, "%s: could not read profile data!%s", path, strerror(errnum));
    for (size_t i = 0; profile.type == PK_REGULAR_FILE && i < job->binaries.count; i++) {
        struct pk_status binary;
        pk_status_of(job->binaries.items[i].path, &binary);
        int order = PK_COMPARE(binary.modified.tv_sec, profile.modified.tv_sec);
        if (order > 0 || (!order && binary.modified.tv_nsec > profile.modified.tv_nsec))
            pk_note_about(listener_of(job), PK_NOTE_WARNING, PK_NO_CODE,
                          job->binaries.items[i].path,
                          "profile data may be out of date - object is newer");
    }
    return NULL;
}

static bool has_small_profile(const struct pk_cov_args *args)
{
    struct pk_status status;
    return args->has_no_profile ||
           (pk_status_of(args->profile, &status) == 0 && status.type == PK_REGULAR_FILE &&
            status.nbytes < SMALL_PROFILE_NBYTES);
}

static struct pk_error *load(struct pk_cov_job *job)
{
    const struct pk_cov_args *args = job->args;
    unsigned nloaders = !args->nthreads && has_small_profile(args) ? 1 : job->options.nthreads;
    struct pk_error *err = pk_for_each(nloaders, 2, load_part, job);
    const struct pk_instr_profile *counters = job->profile ? job->profile->instr : NULL;
    const struct pk_cov_fetch fetch = {
        .places = {args->directories.items, args->directories.count, asks_servers(args)},
        .machine = args->machines.count == 1 ? args->machines.items[0] : NULL,
        .profile_path = args->profile,
        .requires_all = args->checks_ids,
        .listener = listener_of(job)};
    if (!err && counters)
        err = pk_cov_fetch_binaries(&job->catalog, counters, &fetch);
    if (!err)
        err = pk_cov_require_mappings(&job->catalog, job->binaries.items, job->binaries.count);
    if (!args->nthreads && job->catalog.entries.count < SMALL_NMAPPINGS)
        job->options.nthreads = 1;
    if (!err)
        err = pk_coverage_init(&job->coverage, &job->catalog, counters, &job->options);
    if (!err)
        pk_coverage_warn(&job->coverage, args->dumps ? SIZE_MAX : MAX_NAMED_MISMATCHES,
                         listener_of(job));
    return reword(job, err);
}

/* As the shell has it, through any links, since that is the path that compilers record. */
static const char *working_directory(struct pk_arena *arena)
{
    const char *logical = getenv("PWD");
    struct pk_status named;
    struct pk_status actual;
    if (logical && logical[0] == '/' && pk_status_of(logical, &named) == 0 &&
        pk_status_of(".", &actual) == 0 && named.device == actual.device &&
        named.inode == actual.inode)
        return logical;
    char *real = pk_real_path(".");
    const char *copy = real ? pk_arena_string(arena, real, strlen(real)) : NULL;
    free(real);
    return copy;
}

static struct pk_error *select_files(struct pk_cov_job *job, bool falls_back)
{
    struct pk_coverage *coverage = &job->coverage;
    if (!job->sources.count)
        return pk_cov_select_all(coverage) ? NULL : pk_error_nomem();
    const char *directory = working_directory(&job->arena);
    if (!directory)
        return pk_error_errno(".", errno);
    struct pk_error *err = pk_cov_select(coverage, job->sources.items, job->sources.count,
                                         directory, listener_of(job));
    job->has_sources = coverage->reported.count > 0;
    if (err || job->has_sources)
        return err;
    if (job->options.rule == PK_RULE_UNION)
        return pk_errorf(PK_ERR_USAGE, "%s: none of the sources that were named has coverage",
                         job->sources.items[0]);
    bool has_any = job->options.nequivalences;
    for (size_t i = 0; i < job->sources.count; i++)
        has_any |= pk_type_of(job->sources.items[i]) != PK_NO_FILE;
    falls_back |= !has_any;
    pk_notef(listener_of(job), PK_NOTE_WARNING,
             "none of the sources that were named has coverage%s",
             falls_back ? ", so all files are reported" : "");
    return !falls_back || pk_cov_select_all(coverage) ? NULL : pk_error_nomem();
}

static struct pk_error *print_path(void *context, const struct pk_found_file *file)
{
    struct pk_cov_job *job = context;
    const char *directory = file->path[0] == '/' ? "" : working_directory(&job->arena);
    const char *path =
        directory ? pk_path_join(&job->arena, pk_text_of(directory), pk_text_of(file->path)) : NULL;
    bool out_of_memory = !path;
    if (path && !pk_patterns_match(&job->options.ignored, path, &out_of_memory))
        puts(path);
    return out_of_memory ? pk_error_nomem() : NULL;
}

static void pass_over(void *context, const char *spool)
{
    (void)context;
    (void)spool;
}

static struct pk_error *dump_operands(struct pk_cov_job *job)
{
    for (size_t i = 0; job->args->dumps_objects && i < job->binaries.count; i++)
        puts(job->binaries.items[i].path);
    const struct pk_walk walk = {.visit = print_path, .pass_over = pass_over, .context = job};
    struct pk_error *err = NULL;
    for (size_t i = 0; !job->args->dumps_objects && i < job->sources.count && !err; i++)
        if (pk_type_of(job->sources.items[i]) != PK_NO_FILE)
            err = pk_walk(job->sources.items[i], &walk);
    return err;
}

/* Tools that run llvm-cov on every binary in turn expect some empty reports, so it says nothing. */
static void warn_of_empty_report(const struct pk_cov_job *job)
{
    const struct pk_coverage *coverage = &job->coverage;
    if (pk_is_llvm_cov(job->invocation->program))
        return;
    if (job->profile && !coverage->is_in_profile && !coverage->mismatches.count)
        pk_note_about(listener_of(job), PK_NOTE_WARNING, PK_NO_CODE, job->args->profile,
                      "it has none of the binaries' functions, so every count is 0; is it from a "
                      "run of them?");
    if (coverage->files.count && !coverage->reported.count && !job->sources.count)
        pk_notef(listener_of(job), PK_NOTE_WARNING, "the patterns leave out all %zu source files",
                 coverage->files.count);
}

static struct pk_error *run_job(struct pk_cov_job *job, bool falls_back, pk_cov_writer *write)
{
    struct pk_error *err = take_args(job);
    if (!err && (job->args->dumps_objects || job->args->dumps_paths))
        return dump_operands(job);
    if (!err)
        err = check_times(job);
    if (!err)
        err = load(job);
    if (!err)
        err = select_files(job, falls_back);
    if (!err)
        warn_of_empty_report(job);
    return err ? err : write(job);
}

struct pk_error *pk_run_cov_job(const struct pk_cov_args *args,
                                const struct pk_invocation *invocation, bool falls_back,
                                pk_cov_writer *write)
{
    struct pk_cov_job job = {.args = args, .invocation = invocation};
    struct pk_error *err = run_job(&job, falls_back, write);
    pk_coverage_free(&job.coverage);
    pk_cov_catalog_free(&job.catalog);
    pk_profile_free(job.profile);
    pk_patterns_free(&job.options.ignored);
    pk_patterns_free(&job.options.included);
    free(job.binaries.items);
    free((void *)job.sources.items);
    pk_arena_free(&job.arena);
    return err;
}

struct pk_error *pk_write_cov_output(struct pk_cov_job *job, pk_cov_putter *put)
{
    struct pk_output output;
    struct pk_error *err = pk_output_open(&output, job->invocation->output);
    return err ? err : pk_output_close(&output, put(job, &output.sink));
}

struct pk_cov_style pk_cov_style_of(const struct pk_cov_job *job, bool is_to_standard_output)
{
    const struct pk_cov_args *args = job->args;
    const char *term = getenv("TERM");
    struct pk_cov_style style = {
        .is_terminal = is_to_standard_output && pk_is_terminal(PK_STANDARD_OUTPUT),
        .demangles = !pk_is_llvm_cov(job->invocation->program) && !args->demangler.count,
        .has_column = {[PK_REGIONS] = args->has_regions,
                       [PK_FUNCTIONS] = true,
                       [PK_INSTANCES] = args->has_instances,
                       [PK_LINES] = true,
                       [PK_BRANCHES] = args->has_branches,
                       [PK_CONDITIONS] = args->has_conditions}};
    style.has_colour =
        style.is_terminal && !pk_if_given(getenv("NO_COLOR")) && term && strcmp(term, "dumb") != 0;
    if (args->has_colour.is_given)
        style.has_colour = args->has_colour.value;
    return style;
}

struct pk_error *pk_name_functions(struct pk_cov_job *job, bool wants_all)
{
    return reword(job, pk_coverage_find_names(&job->coverage, wants_all));
}
