/*
 * summary.h - how the counts of a profile are spread.
 *
 * A compiler calls a count hot if it is among the largest ones that together make 99% of the total.
 * A summary answers that question for each of a list of such cutoffs.
 */
#ifndef PK_BASE_SUMMARY_H
#define PK_BASE_SUMMARY_H

#include "base/error.h"
#include "base/ratio.h"
#include "base/sort.h"
#include "base/vec.h"

enum { PK_CUTOFF_SCALE = 1000000, PK_DEFAULT_NCUTOFFS = 16 };

enum { PK_HOT_SHARE = 990000, PK_COLD_SHARE = 999999 };

extern const uint32_t pk_default_cutoffs[PK_DEFAULT_NCUTOFFS];

struct pk_cutoff {
    uint32_t share; /* of the total, out of PK_CUTOFF_SCALE */
    uint64_t min_count;
    uint64_t ncounts; /* those of at least min_count */
};

struct pk_summary_totals {
    uint64_t nfunctions, ncounts;
    uint64_t total; /* stops at the largest number */
    uint64_t max_count, max_function_count, max_internal_count;
};

/* A zeroed struct is an empty summary. */
struct pk_summary {
    struct pk_summary_totals totals;
    uint64_t small[4096];          /* how often each of the commonest counts occurs */
    PK_VEC(struct pk_keyed) large; /* the others: ~count and its frequency */
    uint32_t recent[256];          /* by a hash of a count: where in large it may be already */
    bool out_of_memory;
};

void pk_summary_add_large(struct pk_summary *summary, uint64_t count);

static inline void pk_summary_add(struct pk_summary *summary, uint64_t count)
{
    summary->totals.ncounts++;
    summary->totals.total = pk_saturating_sum(summary->totals.total, count);
    summary->totals.max_count = PK_MAX(summary->totals.max_count, count);
    if (count < PK_COUNT_OF(summary->small))
        summary->small[count]++;
    else
        pk_summary_add_large(summary, count);
}

/* For summaries that threads have made of their own counts: adds the others to the first. */
void pk_summary_join(struct pk_summary *summaries, unsigned nthreads);

/* Fills cutoffs[i] for the i-th smallest of the shares. Call it once, after the last count. */
PK_MUST_USE bool pk_summary_cutoffs(struct pk_summary *summary, const uint32_t *shares,
                                    size_t nshares, struct pk_cutoff *cutoffs);

/* Finds which of the cutoffs for these shares answers for wanted: the next one up. */
struct pk_error *pk_find_cutoff(const uint32_t *shares, size_t nshares, uint32_t wanted,
                                bool is_hot, size_t *index);

void pk_summary_free(struct pk_summary *summary);

#endif
