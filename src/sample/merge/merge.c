/*
 * merge.c - a pipeline, through which each thread takes one input at a time.
 *
 * A thread reads its input whenever it likes. Then it goes through the stages: admit(), each part
 * of the addition (addition.h), and report(). A stage takes one input at a time, in the order of
 * the inputs, so the result and the messages are the same for any number of threads.
 */
#include "sample/merge/merge.h"

#include "input/schedule.h"
#include "sample/contexts.h"
#include "sample/merge/addition.h"
#include "sample/rivals.h"
#include "sample/statics.h"
#include "sample/wording.h"

/* Adding is under half of the work. More threads would wait, each with a whole input in memory. */
enum { THREADS_PER_PART = 2, MAX_USEFUL_THREADS = THREADS_PER_PART * PK_MAX_NPARTS };

enum stage { ADMITTING, FIRST_PART, REPORTING = FIRST_PART + PK_MAX_NPARTS, NSTAGES };

struct job {
    const struct pk_inputs *inputs;
    const struct pk_sample_merge_options *options;
    struct pk_functions *functions;
    size_t nparts;
    atomic_size_t ntaken;
    struct pk_mutex lock;

    size_t turns[NSTAGES];                      /* the input that may be in each stage */
    struct pk_arena arenas[MAX_USEFUL_THREADS]; /* what each thread has added to the result */
    /* Only the thread that is admitting changes these: */
    struct pk_sample_profile *merged;
    const char *first_path;
    /* And only the one that is reporting, these: */
    size_t ndropped;
    const struct pk_node *first_with_rival; /* a context, or NULL */
    const char *rival_path;
    struct pk_error *err;
};

/* One thread's input on its way through the stages. */
struct pending_input {
    const struct pk_input *input;
    struct pk_sample_profile *profile;
    struct pk_addition addition;
    struct pk_error *fault;
    bool is_fatal, was_saturated;
    const struct pk_sample_profile *added_to;
};

static struct pk_error *read_unweighted(const struct job *job, const struct pk_input *input,
                                        struct pk_sample_reader *reader,
                                        struct pk_sample_profile *profile)
{
    pk_sample_reset(profile);
    if (input->open.samples)
        return pk_sample_copy(profile, input->open.samples, reader->namer) ? NULL
                                                                           : pk_error_nomem();
    struct pk_file file;
    struct pk_error *err = pk_input_open(input, &file);
    if (err)
        return err;
    err = pk_inputs_explain(job->inputs, &file, pk_sample_read(reader, &file, profile));
    pk_file_close(&file);
    return err;
}

/* A weight with a fraction is applied here. A whole one is applied as the samples are added. */
static struct pk_error *read_input(const struct job *job, const struct pk_input *input,
                                   struct pk_sample_reader *reader,
                                   struct pk_sample_profile *profile)
{
    struct pk_error *err = read_unweighted(job, input, reader, profile);
    if (!err && !pk_ratio_is_whole(input->weight)) {
        struct pk_scaler scaler = {.ratio = input->weight, .rounding = PK_ROUND_TO_NEAREST};
        pk_scale_tree(&profile->root, &scaler);
        profile->saturated |= scaler.saturated;
        profile->stored_summary = NULL;
    }
    return err;
}

static struct pk_error *check_kinds(const struct job *job, struct pk_sample_kind kind,
                                    const char *path)
{
    struct pk_sample_kind first = job->merged->kind;
    if (first.is_probe_based != kind.is_probe_based)
        return pk_errorf(PK_ERR_CONFLICT,
                         "cannot merge probe-based profile with non-probe-based profile: "
                         "%s has probes, but %s has lines",
                         kind.is_probe_based ? path : job->first_path,
                         kind.is_probe_based ? job->first_path : path);
    if (first.has_contexts != kind.has_contexts)
        return pk_error_of(PK_ERR_CONFLICT, PK_CODE_CONTEXTS_AND_NONE,
                           "cannot merge CS profile with non-CS profile: %s has contexts, "
                           "but %s has none",
                           kind.has_contexts ? path : job->first_path,
                           kind.has_contexts ? job->first_path : path);
    return NULL;
}

static uint64_t whole_weight(const struct pk_input *input)
{
    return pk_ratio_is_whole(input->weight) ? input->weight.numerator : 1;
}

/*
 * Decides whether the input can join the result, and pairs their nodes. The first input needs no
 * adding if it has no weight: it becomes the result, and its thread gets the empty profile.
 */
static void admit(struct job *job, struct pending_input *pending, struct pk_namer *namer)
{
    struct pk_sample_profile *read = pending->profile;
    enum pk_failure_mode mode = job->options->failure_mode;
    if (pending->fault) {
        pending->is_fatal = pk_input_stops_merge(pending->input, pending->fault) ||
                            mode == PK_FAIL_IF_ANY_IS_BAD || mode == PK_FAIL_WITH_THE_FAULT;
        return;
    }
    pending->was_saturated = read->saturated;
    bool is_first = !job->first_path;
    if (is_first)
        job->first_path = pending->input->path;
    else
        pending->fault = check_kinds(job, read->kind, pending->input->path);
    if (!pending->fault && !pk_part_statics(read, job->merged, namer))
        pending->fault = pk_error_nomem();
    if (pending->fault) {
        pending->is_fatal = true;
    } else if (is_first && whole_weight(pending->input) == 1) {
        pending->profile = job->merged;
        job->merged = read;
        if (job->inputs->list.count > 1)
            read->stored_summary = NULL;
    } else {
        pending->added_to = job->merged;
        pk_addition_pair(&pending->addition, job->merged, read);
    }
}

/* Once the merge has failed, later inputs say nothing. */
static void report(struct job *job, struct pending_input *pending, size_t index)
{
    const struct pk_listener *listener = job->err ? NULL : job->options->listener;
    const char *path = pending->input->path;
    if (pending->was_saturated)
        pk_note_about(listener, PK_NOTE_REMARK, PK_CODE_OVERFLOW, path,
                      PK_SAY_SAMPLE_OVERFLOW ": a sum within the file is held "
                                             "at the largest count");
    if (pending->added_to &&
        !pk_addition_finish(&pending->addition, pending->added_to, path, listener) && !job->err)
        job->err = pk_error_nomem();
    if (pending->added_to && !job->first_with_rival) {
        job->first_with_rival = pending->addition.first_with_rival;
        job->rival_path = path;
    }
    if (pending->is_fatal && !job->err) {
        job->err = pending->fault;
    } else if (pending->fault) {
        pk_note_error(listener, path, pending->fault);
        pk_error_free(pending->fault);
        job->ndropped++;
    }
    if (job->err)
        job->ntaken = job->inputs->list.count;
    else if (listener && listener->progress)
        listener->progress(listener->context, index + 1, job->inputs->list.count);
}

static void await_turn(struct job *job, size_t stage, size_t index)
{
    pk_mutex_lock(&job->lock);
    while (job->turns[stage] != index)
        pk_mutex_wait(&job->lock);
    pk_mutex_unlock(&job->lock);
}

static void end_turn(struct job *job, size_t stage)
{
    pk_mutex_lock(&job->lock);
    job->turns[stage]++;
    pk_mutex_announce(&job->lock);
    pk_mutex_unlock(&job->lock);
}

static void work(void *context, unsigned thread)
{
    struct job *job = context;
    struct pk_sample_reader reader;
    bool has_reader = pk_sample_reader_init(&reader, job->functions, job->options->reading);
    struct pending_input pending = {.profile = pk_sample_new(job->functions),
                                    .addition.nparts = job->nparts};
    struct pk_arena arena = {0};
    for (size_t index; (index = job->ntaken++) < job->inputs->list.count;) {
        const struct pk_input *input = &job->inputs->list.items[index];
        pending = (struct pending_input){
            .input = input, .profile = pending.profile, .addition = pending.addition};
        pending.fault = has_reader && pending.profile
                            ? read_input(job, input, &reader, pending.profile)
                            : pk_error_nomem();
        for (size_t stage = 0; stage < NSTAGES; stage++) {
            await_turn(job, stage, index);
            if (stage == ADMITTING)
                admit(job, &pending, reader.namer);
            else if (stage == REPORTING)
                report(job, &pending, index);
            else
                pk_addition_add(&pending.addition, stage - FIRST_PART, whole_weight(input), &arena);
            end_turn(job, stage);
        }
    }
    job->arenas[thread] = arena;
    pk_addition_free(&pending.addition);
    pk_sample_free(pending.profile);
    pk_sample_reader_free(&reader);
}

static struct pk_error *settle_rivals(const struct job *job)
{
    size_t nlost = pk_settle_rivals(&job->merged->root);
    struct pk_sink text = PK_MEMORY_SINK;
    const char *name = pk_context_string(&text, job->functions, job->first_with_rival);
    if (name)
        pk_note_about(
            job->options->listener, PK_NOTE_REMARK, PK_NO_CODE, job->rival_path,
            "%s: " PK_SAY_CHECKSUMS_DIFFER ": it or an inlinee has another checksum in "
            "an earlier input. For %zu in all, only the checksum with more samples is kept",
            name, nlost);
    pk_sink_free(&text);
    return name ? NULL : pk_error_nomem();
}

struct pk_error *pk_sample_merge(const struct pk_inputs *inputs,
                                 const struct pk_sample_merge_options *options,
                                 struct pk_functions *functions, struct pk_sample_profile **merged)
{
    struct job job = {.inputs = inputs,
                      .options = options,
                      .functions = functions,
                      .merged = pk_sample_new(functions)};
    *merged = job.merged;
    if (!job.merged)
        return pk_error_nomem();
    unsigned nthreads = PK_MIN(pk_threads_for_whole(inputs, options->nthreads), MAX_USEFUL_THREADS);
    job.nparts = (nthreads + THREADS_PER_PART - 1) / THREADS_PER_PART;
    pk_mutex_init(&job.lock);
    pk_run_threads(nthreads, work, &job);
    pk_mutex_free(&job.lock);
    *merged = job.merged;
    for (size_t i = 0; i < MAX_USEFUL_THREADS; i++)
        pk_arena_adopt(&job.merged->arena, &job.arenas[i]);
    if (!job.err && job.first_with_rival)
        job.err = settle_rivals(&job);
    if (!job.err && job.merged->provenance.count) {
        struct pk_namer *namer = pk_names_namer(functions->names);
        if (!namer || !pk_settle_statics(job.merged, namer))
            job.err = pk_error_nomem();
    }
    if (!job.err)
        job.err = pk_functions_check(functions);
    if (!job.err)
        job.err = pk_inputs_verdict(inputs, job.ndropped, options->failure_mode, options->listener);
    return job.err;
}
