/* patterns.h - a list of regular expressions, any of which may match. */
#ifndef PK_COVERAGE_PATTERNS_H
#define PK_COVERAGE_PATTERNS_H

#include "base/filter.h"

struct pk_patterns {
    struct pk_filter *filters;
    size_t count;
};

/*
 * As in LLVM, one that is empty or invalid matches nothing; the listener is warned of the second.
 * It borrows the sources. Free it even if this fails, as it does if memory runs out.
 */
PK_MUST_USE bool pk_patterns_init(struct pk_patterns *patterns, const char *const *sources,
                                  size_t count, const struct pk_listener *listener);
void pk_patterns_free(struct pk_patterns *patterns);

/* It only ever sets *out_of_memory. */
bool pk_patterns_match(const struct pk_patterns *patterns, const char *text, bool *out_of_memory);

#endif
