/* overlap_report.h - the report of the overlap command, in LLVM's words. */
#ifndef PK_VIEW_OVERLAP_REPORT_H
#define PK_VIEW_OVERLAP_REPORT_H

#include "analysis/pair.h"
#include "sample/summarize.h"

/* A function is reported on its own if any of these picks it. */
struct pk_overlap_selection {
    const char *name_part; /* or NULL */
    uint64_t min_count;
    uint64_t similarity_cutoff; /* in millionths; for sample profiles */
};

struct pk_error *pk_report_instr_overlap(struct pk_sink *sink, const struct pk_pair *pair,
                                         const struct pk_overlap_selection *selection,
                                         bool context_sensitive);

struct pk_error *pk_report_sample_overlap(struct pk_sink *sink, const struct pk_pair *pair,
                                          const struct pk_overlap_selection *selection,
                                          const struct pk_summary_settings *settings);

static inline void pk_put_overlap_heading(struct pk_sink *sink, const struct pk_pair *pair)
{
    pk_putf(sink,
            "Profile overlap information for base_profile: %s and test_profile: %s\n"
            "Program level:\n",
            pair->paths[0], pair->paths[1]);
}

#endif
