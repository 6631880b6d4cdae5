/*
 * partition.h - lining up points so that the points of each block are alike.
 *
 * A block costs the sum, over the axes, of the largest coordinate in it. The points are cut in two,
 * then each part again, between blocks and no less evenly than 1 to 3. Two ways to line up a part
 * compete for each cut, by what their blocks cost: the order in which the points were given, and
 * the direction that best tells two groups of them apart.
 */
#ifndef PK_ANALYSIS_ORDER_PARTITION_H
#define PK_ANALYSIS_ORDER_PARTITION_H

#include "base/error.h"

struct pk_coordinate {
    uint32_t axis;
    float value; /* above 0, and near 1 */
};

/* Point i has the coordinates from starts[i] up to starts[i + 1]. Its others are 0. */
struct pk_points {
    size_t count, naxes;
    const size_t *starts;
    const struct pk_coordinate *coordinates;
};

/*
 * Fills order with the index of each point. Of two groups, the one with the larger coordinates
 * comes first. nthreads is at least 1, and does not change the result.
 */
struct pk_error *pk_partition(const struct pk_points *points, size_t block_size, unsigned nthreads,
                              size_t *order);

#endif
