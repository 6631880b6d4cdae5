/*
 * rounds.h - handing the inputs to workers, so that memory does not follow the threads.
 *
 * If each thread took a run of another large binary, each would hold a large layout. So the runs of
 * one binary are put together, and a round has only a few binaries. Threads share their layouts,
 * and fold them into the totals together before the next round.
 */
#ifndef PK_INSTR_MERGE_ROUNDS_H
#define PK_INSTR_MERGE_ROUNDS_H

#include "instr/merge/job.h"

/* Fills job->glances. */
void pk_glance_at_inputs(struct pk_merge_job *job);

/* Adds the inputs that are not added yet. False if memory runs out. */
PK_MUST_USE bool pk_add_in_rounds(struct pk_merge_job *job);

#endif
