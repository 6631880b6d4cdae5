/*
 * addition.h - adding some profiles to another, in one walk down all their trees.
 *
 * A visit takes one context of the sum, with its like in each profile that has it. It adds their
 * samples in the order of the profiles, and matches up their callees for later visits. So no two
 * threads touch the same node, and the sum is as if the profiles had been added one by one.
 */
#ifndef PK_SAMPLE_MERGE_ADDITION_H
#define PK_SAMPLE_MERGE_ADDITION_H

#include "sample/sums.h"

struct pk_term {
    const struct pk_sample_profile *profile; /* NULL to leave it out */
    uint64_t weight;
    size_t ordinal; /* for what it leaves in a backlog */
    /* These start as zeros, and are set by the addition. They name contexts of the sum. */
    struct pk_sum_faults overflows;
    const struct pk_node *first_with_rival; /* see rivals.h */
};

/*
 * Adds only the trees; see pk_sample_add_traits() for the rest. If anything is amiss, it numbers
 * the term's nodes to put that in order. backlogs is NULL, or has one for each thread. False if
 * memory runs out.
 */
PK_MUST_USE bool pk_add_terms(struct pk_sample_profile *sum, struct pk_term *terms, size_t nterms,
                              struct pk_backlog *backlogs, unsigned nthreads);

/*
 * Fills an empty profile with source, but for its stored summary. namer is of the profile's own
 * table of functions, or NULL if the two share one. False if memory runs out.
 */
PK_MUST_USE bool pk_sample_copy(struct pk_sample_profile *profile,
                                const struct pk_sample_profile *source, struct pk_namer *namer);

#endif
