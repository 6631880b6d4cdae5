/*
 * A merge has two phases. In add_inputs(), threads take inputs from the schedule, add their counts
 * to the totals in any order, and post all else to the ledger. In make_profile(), one thread turns
 * the totals into records.
 */
#include "instr/merge/merge.h"

#include "input/schedule.h"
#include "instr/merge/resolve.h"
#include "instr/merge/worker.h"

struct job {
    const struct pk_inputs *inputs;
    const struct pk_instr_merge_options *options;
    struct pk_worker *workers;
    unsigned nworkers;
    struct pk_schedule schedule;
    struct pk_ledger ledger;
    struct pk_chunk_cache chunk_cache;
    atomic_bool out_of_memory;
};

static void work(void *context, unsigned index)
{
    struct job *job = context;
    struct pk_worker *worker = &job->workers[index];
    bool ok = pk_worker_start(worker, job->options, &job->chunk_cache);
    struct pk_batch batch = {0};
    for (size_t input; ok && pk_schedule_take(&job->schedule, &batch, &input);) {
        struct pk_outcome *outcome = pk_worker_add(worker, job->inputs, input);
        ok = outcome != NULL;
        if (ok)
            pk_ledger_post(&job->ledger, input, outcome);
    }
    if (!pk_worker_finish(worker) || !ok) {
        job->out_of_memory = true;
        pk_schedule_cancel(&job->schedule);
    }
}

static struct pk_error *add_inputs(struct job *job)
{
    if (!pk_schedule_init(&job->schedule, job->inputs, job->options->nthreads))
        return pk_error_nomem();
    job->workers = calloc(job->schedule.nthreads, sizeof *job->workers);
    if (!job->workers)
        return pk_error_nomem();
    job->nworkers = job->schedule.nthreads;
    pk_chunk_cache_init(&job->chunk_cache);
    pk_run_threads(job->nworkers, work, job);
    pk_chunk_cache_free(&job->chunk_cache);
    pk_correlator_end_merge(job->options->correlator, job->options->listener);
    if (job->out_of_memory || job->ledger.out_of_memory)
        return pk_error_nomem();
    struct pk_error *fault = job->ledger.kept_fault;
    job->ledger.kept_fault = NULL;
    if (fault)
        return fault;
    return pk_inputs_verdict(job->inputs, job->ledger.nfaulty, job->options->failure_mode,
                             job->options->listener);
}

static struct pk_error *make_profile(struct job *job, struct pk_instr_profile *profile)
{
    pk_name_list *names = &job->workers[0].totals.names;
    for (unsigned i = 1; i < job->nworkers; i++) {
        const pk_name_list *more = &job->workers[i].totals.names;
        if (!PK_VEC_APPEND(names, more->items, more->count))
            return pk_error_nomem();
    }
    struct pk_error *err = pk_resolve(names, &job->ledger, profile);
    if (err)
        return err;
    profile->origin = (struct pk_origin){.encoding = PK_ENCODING_SUM,
                                         .flags = pk_flags_of_sum(job->ledger.flags)};
    profile->evidence =
        pk_arena_copy(&profile->arena, &job->ledger.evidence, 1, sizeof *profile->evidence);
    bool ok = profile->evidence && pk_ledger_take_extras(&job->ledger, &profile->extras);
    return ok ? NULL : pk_error_nomem();
}

struct pk_error *pk_instr_merge(const struct pk_inputs *inputs,
                                const struct pk_instr_merge_options *options,
                                struct pk_instr_profile *sum)
{
    struct job job = {.inputs = inputs, .options = options};
    bool ok = pk_ledger_init(&job.ledger, inputs, options);
    struct pk_error *err = ok ? add_inputs(&job) : pk_error_nomem();
    if (!err)
        err = make_profile(&job, sum);
    for (unsigned i = 0; i < job.nworkers; i++) {
        pk_arena_adopt(&sum->arena, &job.workers[i].totals.arena); /* the counts are there */
        free(job.workers[i].totals.names.items);
    }
    free(job.workers);
    pk_schedule_free(&job.schedule);
    pk_ledger_free(&job.ledger);
    return err;
}
