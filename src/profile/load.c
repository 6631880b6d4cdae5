#include "profile/load.h"

#include "instr/merge/merge.h"
#include "instr/merge/salvage.h"
#include "profile/normalize.h"
#include "profile/reader.h"
#include "sample/merge/merge.h"

static void attach_heap(struct pk_profile *profile, const struct pk_reading_job *job)
{
    profile->heap = &profile->shared->heap;
    profile->stacks = &profile->shared->stacks;
    pk_symbolizer_warn(job->heap_reader.symbolizer, job->options->listener);
}

/* Reads a file, and moves what it holds from the reader to the profile. */
static struct pk_error *take_file(struct pk_profile *profile, struct pk_reading_job *job,
                                  struct pk_file_reader *reader, const struct pk_file *file)
{
    enum pk_kind kind = job->options->kind ? job->options->kind : pk_kind_of(file);
    if (kind == PK_KIND_HEAP && job->options->ignores_heap)
        kind = PK_KIND_INSTR;
    reader->heap_reader.keeps_histograms = true;
    struct pk_error *err = pk_read_as(reader, file, kind);
    pk_correlator_end_merge(job->options->correlator, job->options->listener);
    if (err)
        return pk_explain_recording(file, err);
    if (kind == PK_KIND_SAMPLE) {
        profile->samples = reader->samples;
        reader->samples = NULL;
        return pk_functions_check(&profile->shared->functions);
    }
    profile->instr = malloc(sizeof *profile->instr);
    if (!profile->instr)
        return pk_error_nomem();
    *profile->instr = reader->counters;
    reader->counters = (struct pk_instr_profile){0};
    if (kind == PK_KIND_HEAP &&
        (pk_is_heap(file) || profile->instr->origin.flags & PK_FLAG_MEMPROF)) {
        profile->shared->heap = reader->heap;
        reader->heap = (struct pk_heap_profile){0};
        attach_heap(profile, job);
    }
    return NULL;
}

static struct pk_error *read_as_stored(struct pk_profile *profile, struct pk_reading_job *job,
                                       const struct pk_input *input)
{
    struct pk_file file;
    struct pk_error *err = pk_input_open(input, &file);
    if (err)
        return err;
    struct pk_file_reader reader;
    err = pk_file_reader_init(&reader, job) ? take_file(profile, job, &reader, &file)
                                            : pk_error_nomem();
    pk_file_reader_free(&reader);
    pk_file_close(&file);
    return err;
}

static struct pk_error *merge_counters(struct pk_profile *profile, struct pk_reading_job *job,
                                       const struct pk_inputs *inputs)
{
    const struct pk_load_options *options = job->options;
    struct pk_shared *shared = profile->shared;
    profile->instr = calloc(1, sizeof *profile->instr);
    if (!profile->instr)
        return pk_error_nomem();
    struct pk_heap_merge heap;
    pk_heap_merge_init(&heap, &options->heap, options->nthreads, &shared->heap);
    struct pk_admission admission = pk_admission_for(inputs);
    job->heap_reader.lender = &heap.lender;
    job->heap_reader.admission = &admission;
    const struct pk_instr_merge_options merging = {
        .names = shared->functions.names,
        .renames = &shared->functions.renames,
        .target =
            options->target ? *options->target : (struct pk_target){.keeps_vtable_names = true},
        .failure_mode = options->failure_mode,
        .nthreads = options->nthreads,
        .correlator = options->correlator,
        .heap = options->ignores_heap ? NULL : &heap,
        .heap_reader = job->heap_reader,
        .max_ntraces = options->max_ntraces,
        .max_trace_length = options->max_trace_length,
        .listener = options->listener,
        .faults = options->faults,
        .has_lost_counts = options->has_lost_counts,
    };
    struct pk_error *err = pk_instr_merge(inputs, &merging, profile->instr);
    pk_heap_merge_free(&heap);
    job->heap_reader.lender = NULL;
    job->heap_reader.admission = NULL;
    if (!err && merging.heap && profile->instr->origin.flags & PK_FLAG_MEMPROF)
        attach_heap(profile, job);
    profile->is_blank = !inputs->kind && !profile->heap && !profile->instr->records.count;
    return err;
}

static struct pk_error *merge(struct pk_profile *profile, struct pk_reading_job *job,
                              struct pk_inputs *inputs)
{
    const struct pk_load_options *options = job->options;
    struct pk_functions *functions = &profile->shared->functions;
    enum pk_kind wanted = options->kind == PK_KIND_HEAP ? PK_KIND_UNKNOWN : options->kind;
    /* Finding it may open every file, so that is not done twice. */
    struct pk_error *err =
        wanted && wanted == inputs->kind ? NULL : pk_inputs_find_kind(inputs, wanted);
    bool has_samples = inputs->kind == PK_KIND_SAMPLE;
    if (!err && options->salvages && !has_samples)
        err = pk_salvage(inputs, options->correlator, options->listener);
    if (!err && options->normalizes)
        err = pk_normalize(inputs, options);
    if (!err && options->remapping_path) {
        struct pk_namer *namer = pk_names_namer(functions->names);
        err = namer ? pk_renames_read(&functions->renames, options->remapping_path, namer)
                    : pk_error_nomem();
    }
    if (err)
        return err;
    if (!has_samples)
        return merge_counters(profile, job, inputs);
    if (!options->refuses_empty && pk_inputs_are_empty(inputs))
        return pk_profile_add_samples(profile) ? NULL : pk_error_nomem();
    const struct pk_sample_merge_options merging = {.reading = options->reading,
                                                    .failure_mode = options->failure_mode,
                                                    .nthreads = options->nthreads,
                                                    .listener = options->listener};
    return pk_sample_merge(inputs, &merging, functions, &profile->samples);
}

static bool is_indexed(const struct pk_input *input)
{
    if (input->preloaded)
        return pk_is_indexed(input->preloaded);
    uint8_t magic[PK_MAGIC_NBYTES];
    return pk_peek_file(input->path, magic, sizeof magic) && pk_is_indexed_magic(magic);
}

static bool is_read_as_stored(const struct pk_inputs *inputs, const struct pk_load_options *options)
{
    const struct pk_input *first = inputs->list.items;
    return options->as_stored && inputs->list.count == 1 && !inputs->spool &&
           first->weight.numerator == first->weight.denominator &&
           (options->refuses_empty || !pk_inputs_are_empty(inputs)) &&
           (!options->merges_unless_indexed || is_indexed(first));
}

struct pk_error *pk_profile_load(struct pk_profile *profile, struct pk_inputs *inputs,
                                 const struct pk_load_options *options)
{
    if (!profile)
        return pk_error_nomem();
    profile->ninputs = inputs->list.count;
    profile->nthreads = options->nthreads;
    struct pk_reading_job job;
    struct pk_error *err = pk_reading_job_init(&job, profile, options) ? NULL : pk_error_nomem();
    if (!err && inputs->list.count == 1) /* to see whether it is empty */
        err = pk_inputs_hold_pipes(inputs);
    if (!err)
        err = is_read_as_stored(inputs, options) ? read_as_stored(profile, &job, inputs->list.items)
                                                 : merge(profile, &job, inputs);
    pk_reading_job_free(&job);
    if (!err && options->remapping_path)
        pk_warn_of_idle_renames(&profile->shared->functions.renames, options->remapping_path,
                                options->listener);
    if (!err && options->kind == PK_KIND_HEAP && !profile->heap)
        return pk_error_of(PK_ERR_USAGE, PK_CODE_NO_HEAP, "%s: the profile has no MemProf data",
                           inputs->list.count == 1 ? inputs->list.items->path : "the inputs");
    return err;
}
