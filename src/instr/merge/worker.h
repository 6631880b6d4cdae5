/*
 * worker.h - one thread of a merge: reads an input, checks it whole, and adds its counts.
 *
 * A raw file is added to the sums of its layouts, if it can be. Any other input goes to the totals
 * record by record. What is left of the input is an outcome, for the ledger.
 */
#ifndef PK_INSTR_MERGE_WORKER_H
#define PK_INSTR_MERGE_WORKER_H

#include "instr/merge/layout_sums.h"
#include "instr/merge/ledger.h"

struct pk_worker {
    const struct pk_instr_merge_options *options;
    struct pk_raw_reader reader;
    struct pk_heap_reader heap_reader;
    struct pk_instr_profile input; /* the current one; the next reuses its memory */
    struct pk_totals totals;
    char keep_neighbours_apart[PK_CACHE_LINE_NBYTES]; /* so that threads share no cache line */
};

/* False if memory runs out. The worker must be finished even then. */
PK_MUST_USE bool pk_worker_start(struct pk_worker *worker,
                                 const struct pk_instr_merge_options *options,
                                 struct pk_chunk_cache *cache);

/* A bad input is no failure, but an outcome. NULL if memory runs out. */
struct pk_outcome *pk_worker_add(struct pk_worker *worker, const struct pk_inputs *inputs,
                                 size_t index);

/* Folds what is left into the totals, and frees all else. False if memory runs out. */
PK_MUST_USE bool pk_worker_finish(struct pk_worker *worker);

#endif
