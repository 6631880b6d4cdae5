/* filter.h - choosing functions by regular expression: --function and --no-function. */
#ifndef PK_BASE_FILTER_H
#define PK_BASE_FILTER_H

#include <regex.h>

#include "base/error.h"

struct pk_pattern {
    const char *source; /* borrowed; NULL if there is no pattern */
    bool is_literal;
    regex_t regex;
};

struct pk_filter {
    struct pk_pattern keep, drop;
};

/* Either pattern may be NULL or empty. On failure there is nothing to free. */
struct pk_error *pk_filter_init(struct pk_filter *filter, const char *keep, const char *drop);
void pk_filter_free(struct pk_filter *filter);

static inline bool pk_filter_is_active(const struct pk_filter *filter)
{
    return filter->keep.source || filter->drop.source;
}

/* The pattern must have a source. These only ever set *out_of_memory. */
bool pk_pattern_matches(const struct pk_pattern *pattern, const char *name, bool *out_of_memory);
bool pk_filter_keeps(const struct pk_filter *filter, const char *name, bool *out_of_memory);

/* Tells how many functions a filter removed. */
void pk_filter_report(const struct pk_listener *listener, size_t nremoved, size_t ntotal);

#endif
