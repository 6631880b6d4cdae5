#include "profile/normalize.h"

#include "base/threads.h"
#include "input/schedule.h"
#include "instr/format/read.h"

struct size {
    uint64_t total;
    bool needs_whole_weight;
};

struct job {
    const struct pk_inputs *inputs;
    struct pk_sample_read_options reading;
    struct pk_functions functions; /* its names serve either kind */
    struct pk_chunk_cache chunk_cache;
    struct pk_correlator *correlator;
    struct size *sizes;
    struct pk_error *_Atomic err; /* one that stops the merge */
    atomic_size_t ntaken;
};

struct measurer {
    struct pk_raw_reader raw_reader;
    struct pk_instr_profile records;
    struct pk_sample_reader sample_reader;
    struct pk_sample_profile *samples;
};

static struct pk_error *measure_instr(struct measurer *m, const struct pk_file *file,
                                      struct size *size)
{
    pk_instr_reset(&m->records);
    struct pk_error *err = pk_instr_read_strictly(&m->raw_reader, file, &m->records);
    for (size_t i = 0; !err && i < m->records.records.count; i++)
        size->total = pk_saturating_sum(size->total, pk_record_sum(&m->records.records.items[i]));
    size->needs_whole_weight = !(m->records.origin.flags & PK_FLAG_IR);
    pk_raw_forget_stale(&m->raw_reader);
    return err;
}

static struct pk_error *measure_samples(struct measurer *m, const struct pk_file *file,
                                        struct size *size)
{
    pk_sample_reset(m->samples);
    struct pk_error *err = pk_sample_read(&m->sample_reader, file, m->samples);
    if (!err)
        size->total = pk_sum_of_blocks(&m->samples->root);
    return err;
}

static struct pk_error *measure(struct measurer *m, const struct job *job, size_t index)
{
    const struct pk_input *input = &job->inputs->list.items[index];
    if (input->samples) {
        if (job->inputs->kind == PK_KIND_SAMPLE)
            job->sizes[index].total = pk_sum_of_blocks(&input->samples->root);
        return NULL;
    }
    struct pk_file opened = {0};
    struct pk_error *err = input->preloaded ? NULL : pk_file_open(&opened, input->path);
    if (err)
        return err;
    err = (job->inputs->kind == PK_KIND_SAMPLE ? measure_samples : measure_instr)(
        m, input->preloaded ? input->preloaded : &opened, &job->sizes[index]);
    if (!input->preloaded)
        pk_file_close(&opened);
    return err;
}

static void work(void *context, unsigned thread)
{
    (void)thread;
    struct job *job = context;
    struct measurer m = {.samples = pk_sample_new(&job->functions)};
    bool ok = pk_sample_reader_init(&m.sample_reader, &job->functions, job->reading) && m.samples;
    pk_raw_reader_init(&m.raw_reader, m.sample_reader.namer, &job->chunk_cache);
    m.raw_reader.correlator = job->correlator;
    struct pk_error *err = ok ? NULL : pk_error_nomem();
    for (size_t index; !err && (index = job->ntaken++) < job->inputs->list.count;) {
        err = measure(&m, job, index);
        if (err && !pk_error_is_fatal(err)) { /* the merge will report it */
            pk_error_free(err);
            err = NULL;
        }
    }
    if (err)
        pk_error_free(atomic_exchange(&job->err, err));
    pk_raw_reader_free(&m.raw_reader);
    pk_instr_free(&m.records);
    pk_sample_reader_free(&m.sample_reader);
    pk_sample_free(m.samples);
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

struct pk_error *pk_normalize(struct pk_inputs *inputs, struct pk_sample_read_options reading,
                              struct pk_correlator *correlator, unsigned nthreads)
{
    struct pk_error *err = pk_inputs_hold_pipes(inputs);
    if (err)
        return err;
    struct job job = {.inputs = inputs,
                      .reading = reading,
                      .correlator = correlator,
                      .sizes = calloc(inputs->list.count, sizeof *job.sizes)};
    bool ok = pk_functions_init(&job.functions) && job.sizes;
    if (ok) {
        pk_chunk_cache_init(&job.chunk_cache);
        pk_run_threads(pk_threads_for(inputs, nthreads), work, &job);
        pk_chunk_cache_free(&job.chunk_cache);
        reweigh(inputs, job.sizes);
    }
    pk_functions_free(&job.functions);
    free(job.sizes);
    return ok ? job.err : pk_error_nomem();
}
