#include "sample/merge.h"

#include "base/threads.h"
#include "common/schedule.h"
#include "sample/wording.h"

/* Adding takes a quarter of the time or more, and only one thread adds, so more would just wait. */
enum { MAX_USEFUL_THREADS = 4 };

struct job {
    const struct pk_inputs *inputs;
    const struct pk_sample_merge_options *options;
    struct pk_functions *functions;
    atomic_size_t ntaken;
    pthread_mutex_t lock;
    pthread_cond_t turn_changed;
    size_t turn;
    /* Only the thread whose turn it is touches these: */
    struct pk_sample_profile *merged;
    const char *first_path;
    size_t ndropped;
    struct pk_error *err;
};

static struct pk_error *read_unweighted(const struct job *job, const struct pk_input *input,
                                        struct pk_sample_reader *reader,
                                        struct pk_sample_profile *profile)
{
    pk_sample_reset(profile);
    if (input->samples)
        return pk_sample_copy(profile, input->samples, reader->namer) ? NULL : pk_error_nomem();
    struct pk_file file;
    struct pk_error *err = pk_input_open(input, &file);
    if (err)
        return err;
    err = pk_inputs_explain(job->inputs, &file, pk_sample_read(reader, &file, profile));
    pk_file_close(&file);
    return err;
}

static struct pk_error *read_input(const struct job *job, const struct pk_input *input,
                                   struct pk_sample_reader *reader,
                                   struct pk_sample_profile *profile)
{
    struct pk_error *err = read_unweighted(job, input, reader, profile);
    if (!err && !pk_ratio_is_whole(input->weight)) {
        struct pk_scaler scaler = {input->weight, PK_ROUND_TO_NEAREST};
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
        return pk_errorf(PK_ERR_CONFLICT,
                         "cannot merge CS profile with non-CS profile: %s has contexts, "
                         "but %s has none; convert the first with --convert-sample-profile-layout",
                         kind.has_contexts ? path : job->first_path,
                         kind.has_contexts ? job->first_path : path);
    return NULL;
}

/* May swap *profile for an empty one. */
static struct pk_error *add_input(struct job *job, const struct pk_input *input,
                                  struct pk_sample_profile **profile)
{
    const struct pk_listener *listener = job->options->listener;
    struct pk_sample_profile *read = *profile;
    uint64_t weight = pk_ratio_is_whole(input->weight) ? input->weight.numerator : 1;
    if (read->saturated)
        pk_notef(listener, PK_NOTE_REMARK,
                 "%s: " PK_SAY_SAMPLE_OVERFLOW ": a sum within the file is held "
                 "at the largest count",
                 input->path);
    if (job->first_path) {
        struct pk_error *err = check_kinds(job, read->kind, input->path);
        if (err)
            return err;
    } else {
        job->first_path = input->path;
        if (weight == 1) {
            *profile = job->merged;
            job->merged = read;
            if (job->inputs->list.count > 1)
                read->stored_summary = NULL;
            return NULL;
        }
    }
    return pk_sample_add(job->merged, read, weight, input->path, listener) ? NULL
                                                                           : pk_error_nomem();
}

/* Takes over fault. */
static void take_turn(struct job *job, size_t index, struct pk_sample_profile **profile,
                      struct pk_error *fault)
{
    const struct pk_listener *listener = job->options->listener;
    size_t ninputs = job->inputs->list.count;
    if (job->err) {
        pk_error_free(fault);
    } else if (!fault) {
        job->err = add_input(job, &job->inputs->list.items[index], profile);
    } else if (fault->kind == PK_ERR_NOMEM || job->options->failure_mode == PK_FAIL_IF_ANY_IS_BAD ||
               job->options->failure_mode == PK_FAIL_WITH_THE_FAULT) {
        job->err = fault;
    } else {
        pk_notef(listener, PK_NOTE_WARNING, "%s", fault->message);
        pk_error_free(fault);
        job->ndropped++;
    }
    if (job->err)
        job->ntaken = ninputs;
    else if (listener && listener->progress)
        listener->progress(listener->context, index + 1, ninputs);
}

static void work(void *context, unsigned thread)
{
    (void)thread;
    struct job *job = context;
    struct pk_sample_reader reader;
    bool has_reader = pk_sample_reader_init(&reader, job->functions, job->options->reading);
    struct pk_sample_profile *profile = pk_sample_new(job->functions);
    for (size_t index; (index = job->ntaken++) < job->inputs->list.count;) {
        struct pk_error *fault =
            has_reader && profile
                ? read_input(job, &job->inputs->list.items[index], &reader, profile)
                : pk_error_nomem();
        pthread_mutex_lock(&job->lock);
        while (job->turn != index)
            pthread_cond_wait(&job->turn_changed, &job->lock);
        take_turn(job, index, &profile, fault);
        job->turn++;
        pthread_cond_broadcast(&job->turn_changed);
        pthread_mutex_unlock(&job->lock);
    }
    pk_sample_free(profile);
    pk_sample_reader_free(&reader);
}

struct pk_error *pk_sample_merge(const struct pk_inputs *inputs,
                                 const struct pk_sample_merge_options *options,
                                 struct pk_functions *functions, struct pk_sample_profile **merged)
{
    struct job job = {.inputs = inputs,
                      .options = options,
                      .functions = functions,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .turn_changed = PTHREAD_COND_INITIALIZER,
                      .merged = pk_sample_new(functions)};
    *merged = job.merged;
    if (!job.merged)
        return pk_error_nomem();
    unsigned nthreads = pk_threads_for(inputs, options->nthreads);
    pk_run_threads(PK_MIN(nthreads, MAX_USEFUL_THREADS), work, &job);
    *merged = job.merged;
    if (!job.err)
        job.err = pk_functions_check(functions);
    if (!job.err)
        job.err = pk_inputs_verdict(inputs->list.count, job.ndropped, job.ndropped,
                                    options->failure_mode, options->listener);
    return job.err;
}
