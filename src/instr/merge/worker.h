/*
 * worker.h - one thread of a merge: reads an input, checks it whole, and adds its counts.
 *
 * A raw file is added to the sums of its layouts, if it can be. Any other input goes to the totals
 * record by record. What is left of the input is an outcome, for the ledger.
 */
#ifndef PK_INSTR_MERGE_WORKER_H
#define PK_INSTR_MERGE_WORKER_H

#include "input/schedule.h"
#include "instr/merge/layout_sums.h"
#include "instr/merge/ledger.h"

/* What the threads of a merge share. */
struct pk_merge_job {
    struct pk_ledger ledger; /* which has the inputs and the options too */
    struct pk_schedule schedule;
    struct pk_chunk_cache chunk_cache;
    struct pk_layout_pool layouts;
    struct pk_totals totals[PK_MAX_THREADS]; /* each thread leaves its own here as it ends */
    atomic_bool out_of_memory;
};

/* For pk_run_threads(), with a struct pk_merge_job. */
void pk_merge_work(void *context, unsigned thread);

#endif
