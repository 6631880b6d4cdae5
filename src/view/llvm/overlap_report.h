/* overlap_report.h - the report of the overlap command, in LLVM's words. */
#ifndef PK_VIEW_LLVM_OVERLAP_REPORT_H
#define PK_VIEW_LLVM_OVERLAP_REPORT_H

#include "analysis/compare/selection.h"
#include "view/text/terminal.h"

struct pk_error *pk_report_instr_overlap(struct pk_sink *sink, const struct pk_pair *pair,
                                         const struct pk_overlap_selection *selection,
                                         bool context_sensitive);

void pk_report_sample_overlap(struct pk_sink *sink, const struct pk_pair *pair,
                              const struct pk_selected_overlap *overlap);

static inline void pk_put_overlap_heading(struct pk_sink *sink, const struct pk_pair *pair)
{
    pk_put_path(sink, "Profile overlap information for base_profile: ", pair->paths[0], "");
    pk_put_path(sink, " and test_profile: ", pair->paths[1], "\nProgram level:\n");
}

#endif
