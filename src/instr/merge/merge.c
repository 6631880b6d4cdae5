/*
 * A merge has two phases. In add_inputs(), threads take inputs from the schedule, add their counts
 * to the totals in any order, and post all else to the ledger. In make_profile(), one thread turns
 * the totals into records.
 */
#include "instr/merge/merge.h"

#include "instr/merge/resolve.h"
#include "instr/merge/worker.h"

static struct pk_error *add_inputs(struct pk_merge_job *job)
{
    struct pk_ledger *ledger = &job->ledger;
    const struct pk_instr_merge_options *options = ledger->options;
    pk_chunk_cache_init(&job->chunk_cache);
    pk_layout_pool_init(&job->layouts);
    pk_run_threads(job->schedule.nthreads, pk_merge_work, job);
    pk_layout_pool_free(&job->layouts);
    pk_chunk_cache_free(&job->chunk_cache);
    pk_correlator_end_merge(options->correlator, options->listener);
    if (job->out_of_memory || ledger->out_of_memory)
        return pk_error_nomem();
    struct pk_error *fault = ledger->kept_fault;
    ledger->kept_fault = NULL;
    if (fault)
        return fault;
    return pk_inputs_verdict(ledger->inputs, ledger->nfaulty, options->failure_mode,
                             options->listener);
}

static struct pk_error *make_profile(struct pk_merge_job *job, struct pk_instr_profile *profile)
{
    pk_name_list *names = &job->totals[0].names;
    for (unsigned i = 1; i < job->schedule.nthreads; i++)
        if (!PK_VEC_APPEND(names, job->totals[i].names.items, job->totals[i].names.count))
            return pk_error_nomem();
    struct pk_error *err = pk_resolve(names, &job->ledger, profile);
    if (err)
        return err;
    return pk_ledger_finish(&job->ledger, profile) ? NULL : pk_error_nomem();
}

struct pk_error *pk_instr_merge(const struct pk_inputs *inputs,
                                const struct pk_instr_merge_options *options,
                                struct pk_instr_profile *sum)
{
    struct pk_merge_job job = {0};
    bool ok = pk_ledger_init(&job.ledger, inputs, options) &&
              pk_schedule_init(&job.schedule, inputs, options->nthreads);
    struct pk_error *err = ok ? add_inputs(&job) : pk_error_nomem();
    if (!err)
        err = make_profile(&job, sum);
    for (unsigned i = 0; i < job.schedule.nthreads; i++) {
        pk_arena_adopt(&sum->arena, &job.totals[i].arena); /* the counts are there */
        free(job.totals[i].names.items);
    }
    pk_schedule_free(&job.schedule);
    pk_ledger_free(&job.ledger);
    return err;
}
