/* selection.h - the functions that overlap reports one by one. */
#ifndef PK_ANALYSIS_COMPARE_SELECTION_H
#define PK_ANALYSIS_COMPARE_SELECTION_H

#include "analysis/compare/pair.h"
#include "analysis/compare/sample_overlap.h"
#include "sample/summarize.h"

/* Any of these picks a function. */
struct pk_overlap_selection {
    const char *name_part; /* or NULL */
    uint64_t min_count;
    uint64_t similarity_cutoff; /* in millionths; for sample profiles */
};

static inline bool pk_picks_record(const struct pk_overlap_selection *selection,
                                   const struct pk_record *test)
{
    return pk_record_max_count(test) >= selection->min_count ||
           (selection->name_part && strstr(test->name->text, selection->name_part));
}

struct pk_selected_overlap {
    struct pk_sample_overlap whole;
    pk_overlap_rows rows; /* the heaviest first */
};

/* The caller frees the rows, even on failure. */
struct pk_error *pk_select_sample_overlap(const struct pk_pair *pair,
                                          const struct pk_overlap_selection *selection,
                                          const struct pk_summary_settings *settings,
                                          struct pk_selected_overlap *overlap);

#endif
