#include "profile/normalize.h"

#include "input/schedule.h"
#include "profile/reader.h"

struct size {
    uint64_t total;
    bool needs_whole_weight;
};

struct job {
    const struct pk_inputs *inputs;
    struct pk_reading_job reading;
    struct size *sizes;
    struct pk_error *_Atomic err; /* one that stops the merge */
    atomic_size_t ntaken;
};

static struct size size_of(enum pk_kind kind, const struct pk_instr_profile *counters,
                           const struct pk_sample_profile *samples)
{
    if (kind == PK_KIND_SAMPLE)
        return (struct size){.total = samples ? pk_sum_of_blocks(&samples->root) : 0};
    struct size size = {.needs_whole_weight = counters && !(counters->origin.flags & PK_FLAG_IR)};
    for (size_t i = 0; counters && i < counters->records.count; i++)
        size.total = pk_saturating_sum(size.total, pk_record_sum(&counters->records.items[i]));
    return size;
}

static struct pk_error *measure(struct pk_file_reader *reader, const struct job *job, size_t index)
{
    const struct pk_input *input = &job->inputs->list.items[index];
    enum pk_kind kind = job->inputs->kind;
    if (input->open.samples || input->open.counters) {
        job->sizes[index] = size_of(kind, input->open.counters, input->open.samples);
        return NULL;
    }
    struct pk_file file;
    struct pk_error *err = pk_input_borrow(input, &file);
    if (err)
        return err;
    err = pk_read_strictly_as(reader, &file, kind);
    if (!err)
        job->sizes[index] = size_of(kind, &reader->counters, reader->samples);
    pk_file_close(&file);
    return err;
}

static void work(void *context, unsigned thread)
{
    (void)thread;
    struct job *job = context;
    struct pk_file_reader reader;
    struct pk_error *err = pk_file_reader_init(&reader, &job->reading) ? NULL : pk_error_nomem();
    for (size_t index; !err && (index = job->ntaken++) < job->inputs->list.count;) {
        err = measure(&reader, job, index);
        if (err && !pk_error_is_fatal(err)) { /* the merge will report it */
            pk_error_free(err);
            err = NULL;
        }
    }
    if (err)
        pk_error_free(atomic_exchange(&job->err, err));
    pk_file_reader_free(&reader);
}

static void reweigh(struct pk_inputs *inputs, const struct size *sizes)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < inputs->list.count; i++)
        largest = PK_MAX(largest, sizes[i].total);
    for (size_t i = 0; i < inputs->list.count; i++) {
        if (!sizes[i].total)
            continue;
        struct pk_ratio factor = {largest, sizes[i].total};
        if (sizes[i].needs_whole_weight)
            factor = pk_ratio_rounded(factor);
        inputs->list.items[i].weight = pk_ratio_times(inputs->list.items[i].weight, factor);
    }
}

struct pk_error *pk_normalize(struct pk_inputs *inputs, const struct pk_load_options *options)
{
    struct pk_error *err = pk_inputs_hold_pipes(inputs);
    if (err)
        return err;
    struct job job = {.inputs = inputs, .sizes = calloc(inputs->list.count + 1, sizeof *job.sizes)};
    bool ok = pk_reading_job_init(&job.reading, NULL, options) && job.sizes;
    if (ok) {
        pk_run_threads(pk_threads_for_whole(inputs, options->nthreads), work, &job);
        reweigh(inputs, job.sizes);
    }
    pk_reading_job_free(&job.reading);
    free(job.sizes);
    return ok ? job.err : pk_error_nomem();
}
