/* generate.c - a sample profile from perf's recordings. */
#include "api/call.h"
#include "gen/job/job.h"
#include "sample/format/write.h"
#include "sample/merge/addition.h"

struct job {
    const char *binary;
    const char *const *recordings;
    size_t nrecordings;
    struct pk_generate_options options;
    struct pk_profile *result;
};

static struct pk_gen_options options_of(const struct job *job)
{
    const struct pk_generate_options *options = &job->options;
    struct pk_gen_options how = PK_DEFAULT_GEN_OPTIONS;
    how.binary.is_kernel = options->flags & PK_GENERATE_KERNEL;
    how.binary.ignores_probes = options->flags & PK_GENERATE_BY_LINES;
    how.binary.is_for_gcc = options->gcc_version;
    how.binary.nthreads = pk_take_nthreads(options->nthreads);
    how.binary.gcc_version = options->gcc_version;
    how.recording.ignores_stacks = options->flags & PK_GENERATE_IGNORE_STACKS;
    how.recording.only_pid = options->pid ? options->pid : PK_EVERY_PROCESS;
    how.finish.summary = (struct pk_summary_settings)PK_DEFAULT_SUMMARY_SETTINGS;
    how.finish.preinlines = how.finish.nests = !(options->flags & PK_GENERATE_KEEP_CONTEXTS);
    how.finish.trims_cold = options->flags & PK_GENERATE_TRIM_COLD;
    how.finish.lists_symbols = options->flags & PK_GENERATE_LIST_SYMBOLS;
    pk_gen_settle(&how);
    return how;
}

static struct pk_error *list_recordings(const struct job *job, struct pk_gen_options *how,
                                        struct pk_arena *arena)
{
    how->npaths = job->nrecordings;
    how->paths = pk_take_paths(job->recordings, how->npaths, arena);
    uint64_t *weights = pk_arena_array(arena, how->npaths, sizeof *weights);
    if (!how->paths || !weights)
        return pk_error_nomem();
    how->recording.weights = weights;
    for (size_t i = 0; i < how->npaths; i++)
        if (!(weights[i] = job->options.weights ? job->options.weights[i] : 1))
            return pk_errorf(PK_ERR_USAGE, "%s: a weight must be above 0", how->paths[i]);
    return how->npaths ? NULL : pk_errorf(PK_ERR_USAGE, "there is no recording");
}

/* A copy, so that the binary need not stay in memory. */
static bool keep(struct job *job, const struct pk_sample_profile *samples)
{
    struct pk_profile *result = job->result = pk_profile_new(NULL);
    struct pk_namer *namer = result ? pk_names_namer(result->shared->functions.names) : NULL;
    return namer && pk_profile_add_samples(result) &&
           pk_sample_copy(result->samples, samples, namer);
}

static struct pk_error *run(struct job *job, const struct pk_gen_options *how,
                            struct pk_arena *arena, const struct pk_listener *listener)
{
    const struct pk_generate_options *options = &job->options;
    if (options->nother_binaries && how->binary.is_kernel)
        return pk_errorf(PK_ERR_USAGE, "the kernel takes a profile of its own");
    size_t nbinaries = pk_saturating_sum(options->nother_binaries, 1);
    struct pk_binary_paths *binaries = pk_arena_zeros(arena, nbinaries, sizeof *binaries);
    if (!binaries)
        return pk_error_nomem();
    binaries[0] = (struct pk_binary_paths){.binary = pk_take_path(job->binary),
                                           .debug = pk_take_path(options->debug_binary),
                                           .dwp = pk_take_path(options->dwp)};
    for (size_t i = 1; i < nbinaries; i++)
        binaries[i].binary = pk_take_path(options->other_binaries[i - 1]);
    struct pk_gen_job gen;
    struct pk_error *err = pk_gen_job_read(&gen, how, binaries, nbinaries, listener);
    if (!err) {
        err = pk_gen_job_build(&gen);
        pk_gen_job_summarize(&gen);
    }
    if (!err && !keep(job, gen.profile))
        err = pk_error_nomem();
    pk_gen_job_free(&gen);
    return err;
}

static struct pk_error *generate(void *context, const struct pk_listener *listener)
{
    struct job *job = context;
    if (job->options.gcc_version > PK_NEWEST_GCC_VERSION)
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "gcc_version is %" PRIu32 "; this profkit writes 1 to %d",
                         job->options.gcc_version, PK_NEWEST_GCC_VERSION);
    struct pk_gen_options how = options_of(job);
    struct pk_arena arena = {0};
    struct pk_error *err = list_recordings(job, &how, &arena);
    if (!err)
        err = run(job, &how, &arena, listener);
    pk_arena_free(&arena);
    return err;
}

struct pk_error *pk_profile_generate(const char *binary, const char *const *recordings,
                                     size_t nrecordings, const struct pk_generate_options *options,
                                     struct pk_profile **profile)
{
    struct job job = {binary, recordings, nrecordings};
    struct pk_error *err = PK_CALL(generate, &job, options, PK_GENERATE_LIST_SYMBOLS);
    return pk_deliver(err, job.result, profile);
}
