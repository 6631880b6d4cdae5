/* line_set.h - some lines of a source file. A zeroed struct is empty; free(set.items) ends it. */
#ifndef PK_COVERAGE_LINE_SET_H
#define PK_COVERAGE_LINE_SET_H

#include "base/vec.h"

struct pk_line_range {
    uint32_t first, last;
};

/* In order, with a line between any two. */
typedef PK_VEC(struct pk_line_range) pk_line_set;

/* It is fastest when ranges come in order. False if memory runs out. */
PK_MUST_USE bool pk_line_set_add(pk_line_set *set, uint32_t first, uint32_t last);

/* The first range that ends at the line or after it, or NULL. */
const struct pk_line_range *pk_line_set_from(const pk_line_set *set, uint32_t line);

static inline bool pk_line_set_meets(const pk_line_set *set, uint32_t first, uint32_t last)
{
    const struct pk_line_range *range = set->count ? pk_line_set_from(set, first) : NULL;
    return range && range->first <= last;
}

static inline bool pk_line_set_has(const pk_line_set *set, uint32_t line)
{
    return pk_line_set_meets(set, line, line);
}

uint64_t pk_line_set_size(const pk_line_set *set);

#endif
