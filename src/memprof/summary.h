/* summary.h - how many of a heap profile's contexts a compiler would call cold or hot. */
#ifndef PK_MEMPROF_SUMMARY_H
#define PK_MEMPROF_SUMMARY_H

#include "memprof/profile.h"

/* A density is in accesses for each byte and second. All are averages over a context. */
struct pk_heap_thresholds {
    double cold_density;   /* cold is below this, */
    uint32_t cold_seconds; /* and lives at least this long */
    uint32_t hot_density;
    bool finds_hot;
};

#define PK_DEFAULT_HEAP_THRESHOLDS {.cold_density = 0.05, .cold_seconds = 200, .hot_density = 1000}

/*
 * Each context is judged by its first allocation. Given the table of stacks, those that differ only
 * in what was inlined are one context; it may be NULL. nthreads is 0 to choose. False if memory
 * runs out.
 */
PK_MUST_USE bool pk_heap_summarize(const struct pk_heap_profile *profile,
                                   const struct pk_heap_thresholds *thresholds,
                                   const struct pk_heap_stacks *stacks, unsigned nthreads,
                                   struct pk_heap_summary *summary);

#endif
