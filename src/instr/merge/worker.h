/*
 * worker.h - one thread of a merge: reads an input, checks it whole, and adds it by the best path.
 */
#ifndef PK_INSTR_MERGE_WORKER_H
#define PK_INSTR_MERGE_WORKER_H

#include "instr/merge/layout_sums.h"
#include "instr/merge/ledger.h"

struct pk_worker {
    struct pk_raw_reader reader;
    struct pk_heap_reader heap_reader; /* without stacks, MemProf sections stay unread */
    struct pk_instr_profile input;
    struct pk_totals totals;
    char keep_neighbours_apart[PK_CACHE_LINE_NBYTES];
};

void pk_worker_start(struct pk_worker *worker, struct pk_namer *namer, struct pk_chunk_cache *cache,
                     const struct pk_renames *renames);

/* A bad input is no failure, but an outcome. False, with an empty outcome, if memory runs out. */
PK_MUST_USE bool pk_worker_add(struct pk_worker *worker, const struct pk_inputs *inputs,
                               size_t index, struct pk_outcome *outcome);

/* Folds what is left into the totals, and frees all else. False if memory runs out. */
PK_MUST_USE bool pk_worker_finish(struct pk_worker *worker);

#endif
