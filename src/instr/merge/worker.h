/*
 * worker.h - one thread of a merge: reads an input, checks it whole, and adds its counts.
 *
 * A raw file is added to the sums of its layouts, if it can be. Any other input goes to the totals
 * record by record. What is left of the input is an outcome, for the ledger.
 */
#ifndef PK_INSTR_MERGE_WORKER_H
#define PK_INSTR_MERGE_WORKER_H

#include "instr/merge/job.h"

/* For pk_run_threads(), with a struct pk_merge_job. */
void pk_merge_work(void *context, unsigned thread);

#endif
