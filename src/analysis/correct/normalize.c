#include "analysis/correct/normalize.h"

#include "analysis/compare/sample_overlap.h"
#include "base/threads.h"
#include "common/schedule.h"
#include "instr/read.h"

struct job {
    const struct pk_inputs *inputs;
    struct pk_sample_read_options reading;
    struct pk_functions functions; /* its names serve either kind */
    struct pk_chunk_cache chunk_cache;
    struct pk_correlator *correlator;
    uint64_t *totals;
    atomic_size_t ntaken;
    atomic_bool out_of_memory;
};

struct measurer {
    struct pk_raw_reader raw_reader;
    struct pk_instr_profile records;
    struct pk_sample_reader sample_reader;
    struct pk_sample_profile *samples;
};

static struct pk_error *measure_instr(struct measurer *m, const struct pk_file *file,
                                      uint64_t *total)
{
    pk_instr_reset(&m->records);
    struct pk_error *err = pk_instr_read(&m->raw_reader, file, &m->records);
    for (size_t i = 0; !err && i < m->records.records.count; i++)
        *total = pk_saturating_sum(*total, pk_record_sum(&m->records.records.items[i]));
    pk_raw_forget_stale(&m->raw_reader);
    return err;
}

static struct pk_error *measure_samples(struct measurer *m, const struct pk_file *file,
                                        uint64_t *total)
{
    pk_sample_reset(m->samples);
    struct pk_error *err = pk_sample_read(&m->sample_reader, file, m->samples);
    if (!err)
        *total = pk_sum_of_blocks(&m->samples->root);
    return err;
}

static struct pk_error *measure(struct measurer *m, const struct job *job, size_t index)
{
    const struct pk_input *input = &job->inputs->list.items[index];
    if (input->samples) {
        if (job->inputs->kind == PK_KIND_SAMPLE)
            job->totals[index] = pk_sum_of_blocks(&input->samples->root);
        return NULL;
    }
    struct pk_file opened = {0};
    struct pk_error *err = input->preloaded ? NULL : pk_file_open(&opened, input->path);
    if (err)
        return err;
    err = (job->inputs->kind == PK_KIND_SAMPLE ? measure_samples : measure_instr)(
        m, input->preloaded ? input->preloaded : &opened, &job->totals[index]);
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
    for (size_t index; ok && (index = job->ntaken++) < job->inputs->list.count;) {
        struct pk_error *fault = measure(&m, job, index); /* the merge will report it */
        ok = !fault || fault->kind != PK_ERR_NOMEM;
        pk_error_free(fault);
    }
    if (!ok)
        job->out_of_memory = true;
    pk_raw_reader_free(&m.raw_reader);
    pk_instr_free(&m.records);
    pk_sample_reader_free(&m.sample_reader);
    pk_sample_free(m.samples);
}

static void reweigh(struct pk_inputs *inputs, const uint64_t *totals)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < inputs->list.count; i++)
        largest = PK_MAX(largest, totals[i]);
    for (size_t i = 0; i < inputs->list.count; i++) {
        struct pk_input *input = &inputs->list.items[i];
        input->is_normalized = true;
        if (totals[i])
            input->weight = pk_ratio_times(input->weight, (struct pk_ratio){largest, totals[i]});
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
                      .totals = calloc(inputs->list.count, sizeof *job.totals)};
    bool ok = pk_functions_init(&job.functions) && job.totals;
    if (ok) {
        pk_chunk_cache_init(&job.chunk_cache);
        pk_run_threads(pk_threads_for(inputs, nthreads), work, &job);
        pk_chunk_cache_free(&job.chunk_cache);
        reweigh(inputs, job.totals);
    }
    pk_functions_free(&job.functions);
    free(job.totals);
    return ok && !job.out_of_memory ? NULL : pk_error_nomem();
}
