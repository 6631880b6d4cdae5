/* diff_report.h - a diff as text or as JSON. docs/comparing.md gives the shape of the JSON. */
#ifndef PK_VIEW_DIFF_REPORT_H
#define PK_VIEW_DIFF_REPORT_H

#include "analysis/compare/diff.h"

/* To three decimals. A gate uses this too, so that it agrees with what is printed. */
static inline double pk_similarity_percent(const struct pk_diff *diff)
{
    return (double)(uint64_t)(diff->similarity * 100000 + 0.5) / 1000;
}

/* Each list is cut to max_nrows. */
void pk_put_diff(struct pk_sink *sink, const struct pk_pair *pair, const struct pk_diff *diff,
                 size_t max_nrows, pk_advice *advice);
void pk_put_diff_as_json(struct pk_sink *sink, const struct pk_pair *pair,
                         const struct pk_diff *diff, size_t max_nrows);

#endif
