/*
 * sums.h - what the counts of all threads add up to.
 *
 * Each thread counts into tables of its own, which takes no lock. But in a long recording every
 * thread meets nearly every edge. So one that holds more than its share spills its tables into
 * shared ones, and memory follows the result. At the end, all tables are gathered at once.
 */
#ifndef PK_GEN_COUNT_SUMS_H
#define PK_GEN_COUNT_SUMS_H

#include "gen/count/sample_counts.h"
#include "gen/count/shared.h"

/* Zeroed at first, but for the number of threads that are counting. */
struct pk_spilled_counts {
    unsigned nthreads;
    struct pk_shared_edges tables[PK_NCOUNT_TABLES];
    struct pk_shared_stacks stacks;
    atomic_size_t nedges;
};

/* For between two samples. */
void pk_spill_if_full(struct pk_sample_counts *counts, struct pk_spilled_counts *spilled);

void pk_spilled_counts_free(struct pk_spilled_counts *spilled);

/* As struct pk_sample_counts, with lists in place of tables. A zeroed struct is empty. */
struct pk_sample_sums {
    pk_edge_list lists[PK_NCOUNT_TABLES];
    struct pk_stacks stacks;
    uint64_t by_status[PK_NSTATUSES], unwind_stats[PK_NUNWIND_STATS];
};

/* Adds up the counts of each thread, and what they spilled. False if memory ever ran out. */
PK_MUST_USE bool pk_sum_counts(struct pk_sample_sums *sums, struct pk_sample_counts *counts,
                               unsigned nthreads, struct pk_spilled_counts *spilled);

void pk_sample_sums_free(struct pk_sample_sums *sums);

#endif
