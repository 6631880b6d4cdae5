/*
 * slice_sums.h - the fast path for indexed files: one slice of many shards adds up by itself.
 *
 * Nearly every function is one record with counters alone, and most shards have it. Here it costs a
 * comparison of its name and an addition. Only the sum has its name hashed and its total found.
 */
#ifndef PK_INSTR_MERGE_SLICE_SUMS_H
#define PK_INSTR_MERGE_SLICE_SUMS_H

#include "instr/format/indexed.h"
#include "instr/merge/totals.h"

enum { PK_SLICE_NCHAINS = 4096 };

/* One per thread. A zeroed struct is empty. */
struct pk_slice_sums {
    /* Set these three for each file. */
    size_t input;
    struct pk_origin origin;
    uint64_t weight;

    struct pk_slice_sum *chains[PK_SLICE_NCHAINS];
    PK_VEC(struct pk_slice_sum *) list;
    struct pk_arena arena;
    bool saturated;
};

/* A pk_plain_taker, for a struct pk_slice_sums. */
bool pk_slice_sums_add(void *context, const struct pk_plain_function *function);

/*
 * Moves the sums into the totals. False if some are wrong, because a count was too large or a name
 * lacks its MD5, or if memory runs out.
 */
PK_MUST_USE bool pk_slice_sums_fold(struct pk_slice_sums *sums, struct pk_namer *namer,
                                    struct pk_totals *totals);

void pk_slice_sums_free(struct pk_slice_sums *sums);

#endif
