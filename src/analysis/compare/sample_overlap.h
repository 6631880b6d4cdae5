/*
 * sample_overlap.h - how alike two sample profiles are. docs/comparing.md defines each figure.
 *
 * A "function" here is a context with its inlinees, and a "block" is a line or a probe. In each
 * array of two, the base profile comes first.
 */
#ifndef PK_ANALYSIS_COMPARE_SAMPLE_OVERLAP_H
#define PK_ANALYSIS_COMPARE_SAMPLE_OVERLAP_H

#include "sample/profile.h"

/* An amount of functions, blocks or samples. */
struct pk_sharing {
    uint64_t common;
    uint64_t either;
    uint64_t unique[2];
};

struct pk_function_overlap {
    const struct pk_node *contexts[2]; /* NULL where a profile has no samples for it */
    uint64_t sums[2], max_counts[2];
    struct pk_sharing samples;
    double similarity;
};

typedef PK_VEC(struct pk_function_overlap) pk_overlap_rows;

struct pk_sample_overlap {
    uint64_t sums[2];
    struct pk_sharing samples, functions, hot_functions, hot_blocks;
    double similarity;
};

struct pk_sample_overlap_options {
    uint64_t hot_counts[2];
    bool minds_checksums; /* samples with different checksums then have nothing in common */
    /* Whether a function of either profile is to be a row. Any thread may ask, with a memory sink
     * of its own for scratch space. It may be NULL. */
    bool (*selects)(const void *context, const struct pk_function_overlap *function,
                    struct pk_sink *scratch);
    const void *context;
};

/*
 * If either sum is 0, only the sums are set. Sorts the children in both trees. Rows are appended in
 * no particular order. False if memory runs out.
 */
PK_MUST_USE bool pk_sample_overlap(struct pk_sample_profile *base, struct pk_sample_profile *test,
                                   const struct pk_sample_overlap_options *options,
                                   struct pk_sample_overlap *whole, pk_overlap_rows *rows);

static inline double pk_share(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

#endif
