/*
 * instr_overlap.h - how much of their counts two instrumentation profiles have in common.
 *
 * Each count is taken as a share of its profile's sum. The overlap adds up the smaller of each two.
 */
#ifndef PK_ANALYSIS_COMPARE_INSTR_OVERLAP_H
#define PK_ANALYSIS_COMPARE_INSTR_OVERLAP_H

#include "instr/profile.h"

/* A figure for each kind of value, and one for the counters. */
enum { PK_EDGES = PK_NVALUE_KINDS, PK_NMEASURES };

struct pk_measures {
    double of[PK_NMEASURES];
    size_t nentries; /* functions or, within one function, counters */
};

struct pk_instr_overlap {
    struct pk_measures base, test;         /* sums */
    struct pk_measures common;             /* from 0 to 1 */
    struct pk_measures mismatched, unique; /* shares of the test profile */
};

struct pk_instr_overlap_options {
    bool context_sensitive;
    unsigned nthreads; /* 0 to choose */
    /* Given each function that both have and that ran in the test profile. It may be NULL. */
    void (*on_function)(void *context, const struct pk_record *test,
                        const struct pk_instr_overlap *overlap);
    void *context;
};

/* If either sum of edges is 0, only the sums are set. Reorders values. False if memory runs out. */
PK_MUST_USE bool pk_instr_overlap(const struct pk_instr_profile *base,
                                  const struct pk_instr_profile *test,
                                  const struct pk_instr_overlap_options *options,
                                  struct pk_instr_overlap *overlap);

#endif
