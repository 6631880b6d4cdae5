/* summary.h - how much of a function, a file or a folder is covered. */
#ifndef PK_COVERAGE_COUNT_SUMMARY_H
#define PK_COVERAGE_COUNT_SUMMARY_H

#include "os/compiler.h"

/* In the order of a report's columns. */
enum pk_cov_measure {
    PK_REGIONS,
    PK_FUNCTIONS,
    PK_INSTANCES,
    PK_LINES,
    PK_BRANCHES,   /* each side counts, unless it is folded */
    PK_CONDITIONS, /* of MC/DC */
    PK_NMEASURES,
};

struct pk_cov_tally {
    uint64_t total, covered;
};

struct pk_cov_summary {
    struct pk_cov_tally of[PK_NMEASURES];
};

static inline void pk_tally_count(struct pk_cov_tally *tally, uint64_t count, bool is_covered)
{
    tally->total += count;
    tally->covered += is_covered ? count : 0;
}

static inline uint64_t pk_tally_missed(struct pk_cov_tally tally)
{
    return tally.total - tally.covered;
}

/* 0 if there is nothing to cover. */
static inline double pk_tally_percent(struct pk_cov_tally tally)
{
    return tally.total ? (double)tally.covered / (double)tally.total * 100.0 : 0.0;
}

static inline void pk_cov_summary_add(struct pk_cov_summary *sum, const struct pk_cov_summary *more)
{
    for (size_t i = 0; i < PK_NMEASURES; i++) {
        sum->of[i].total += more->of[i].total;
        sum->of[i].covered += more->of[i].covered;
    }
}

#endif
