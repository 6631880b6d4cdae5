/* candidates.h - the steps of pk_coverage_init(), and what they know of each record. */
#ifndef PK_COVERAGE_CANDIDATES_H
#define PK_COVERAGE_CANDIDATES_H

#include "coverage/coverage.h"

struct pk_candidate {
    const struct pk_record *namesakes; /* the profile's records of its name, or NULL */
    const struct pk_record *counts;    /* the one among them that fits, or NULL */
    union {
        const struct pk_name **paths; /* by part, until pk_cov_find_files() */
        struct pk_cov_file **files;
    };
    const struct pk_name *first_path;
    pk_position start, end;
    uint32_t nlive_sides; /* of branches; known only if it has namesakes */
    uint32_t name_index, nnamesakes, nparts, body, nregions;
    bool is_empty, has_counters, ran;
    bool has_negative_count, has_broken_decision;
};

/* Gives each path a file, and lists the files by path. False if memory runs out. */
PK_MUST_USE bool pk_cov_find_files(struct pk_coverage *coverage, struct pk_candidate *candidates);

/* Lists the functions and the mismatches. False if memory runs out. */
PK_MUST_USE bool pk_cov_choose(struct pk_coverage *coverage, const struct pk_candidate *candidates);

/* Gives each file its functions, and drops those that have none. False if memory runs out. */
PK_MUST_USE bool pk_cov_fill_files(struct pk_coverage *coverage);

/*
 * Calls step, while the other threads look for every name that the profile lacks. A fault that they
 * meet is left for pk_coverage_find_names(), since it may not matter. False if the step fails.
 */
PK_MUST_USE bool pk_cov_find_names_during(struct pk_coverage *coverage,
                                          bool (*step)(struct pk_coverage *, struct pk_candidate *),
                                          struct pk_candidate *candidates);

#endif
