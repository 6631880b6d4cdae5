/* diff.h - a diff as text or as JSON. docs/json.md gives the shape of the JSON. */
#ifndef PK_VIEW_HOT_DIFF_H
#define PK_VIEW_HOT_DIFF_H

#include "analysis/compare/diff.h"
#include "view/hot/fit.h"

/* To three decimals. A gate uses this too, so that it agrees with what is printed. */
static inline double pk_similarity_percent(const struct pk_diff *diff)
{
    return (double)(uint64_t)(diff->similarity * 100000 + 0.5) / 1000;
}

/* "stale", "hotter" and so on. */
const char *pk_change_word(enum pk_difference_kind kind);

/* Each list is cut to max_nrows, and fit may be NULL. The first is false if memory runs out. */
PK_MUST_USE bool pk_put_diff(const struct pk_terminal *terminal, const struct pk_pair *pair,
                             const struct pk_diff *diff, const struct pk_fit_report *fit,
                             size_t max_nrows);
void pk_put_diff_as_json(struct pk_sink *sink, const struct pk_pair *pair,
                         const struct pk_diff *diff, const struct pk_fit_report *fit,
                         size_t max_nrows);

#endif
