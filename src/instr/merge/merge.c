/*
 * A merge has two phases. In add_inputs(), threads add the counts of the inputs to the totals in
 * any order, and post all else to the ledger. In make_profile(), they turn the totals into records.
 */
#include "instr/merge/merge.h"

#include "instr/merge/resolve.h"
#include "instr/merge/rounds.h"
#include "instr/merge/slices.h"

static struct pk_error *add_inputs(struct pk_merge_job *job)
{
    struct pk_ledger *ledger = &job->ledger;
    const struct pk_instr_merge_options *options = ledger->options;
    pk_glance_at_inputs(job);
    bool ok = pk_add_in_slices(job) && pk_add_in_rounds(job);
    pk_correlator_end_merge(options->correlator, options->listener);
    if (!ok || ledger->out_of_memory)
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
    for (unsigned i = 1; i < job->nthreads; i++) {
        pk_name_list *more = &job->totals[i].names;
        if (!PK_VEC_APPEND(names, more->items, more->count))
            return pk_error_nomem();
        free(more->items);
        *more = (pk_name_list){0};
    }
    struct pk_error *err = pk_resolve(names, &job->ledger, profile);
    if (err)
        return err;
    return pk_ledger_finish(&job->ledger, profile) ? NULL : pk_error_nomem();
}

struct pk_error *pk_instr_merge(const struct pk_inputs *inputs,
                                const struct pk_instr_merge_options *options,
                                struct pk_instr_profile *sum)
{
    struct pk_merge_job job = {.nthreads = pk_threads_for_bytes(inputs, options->nthreads)};
    job.glances = calloc(inputs->list.count + 1, sizeof *job.glances);
    job.totals = calloc(job.nthreads, sizeof *job.totals);
    for (unsigned i = 0; job.totals && i < job.nthreads; i++)
        job.totals[i].renames = options->renames;
    bool ok = pk_ledger_init(&job.ledger, inputs, options) && job.glances && job.totals &&
              pk_schedule_init(&job.schedule, inputs, job.nthreads);
    struct pk_error *err = ok ? add_inputs(&job) : pk_error_nomem();
    if (ok && !err)
        err = make_profile(&job, sum);
    for (unsigned i = 0; job.totals && i < job.nthreads; i++) {
        pk_arena_adopt(&sum->arena, &job.totals[i].arena); /* the counts are there */
        free(job.totals[i].names.items);
    }
    free(job.totals);
    free(job.glances);
    pk_schedule_free(&job.schedule);
    pk_ledger_free(&job.ledger);
    return err;
}
