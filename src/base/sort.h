/* sort.h - radix sorts, for the arrays on which qsort() would dominate a merge. */
#ifndef PK_BASE_SORT_H
#define PK_BASE_SORT_H

#include "base/names.h"

struct pk_keyed {
    uint64_t key;
    union {
        uint64_t number;
        void *pointer;
    };
};

/* By rising key; equal keys keep their order. False if memory runs out. */
PK_MUST_USE bool pk_sort_keyed(struct pk_keyed *items, size_t count);

/* In the order of pk_name_compare(). False if memory runs out. */
PK_MUST_USE bool pk_sort_names(struct pk_name **names, size_t count);

/* How many of the sorted items have a smaller key. */
size_t pk_count_below(const struct pk_keyed *items, size_t count, uint64_t key);

/* The bits of a positive double order as it does, so their complement puts the largest first. */
static inline uint64_t pk_largest_first(double value)
{
    union {
        double value;
        uint64_t bits;
    } both = {value};
    return ~both.bits;
}

#endif
