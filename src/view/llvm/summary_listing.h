/* summary_listing.h - a profile's summary, in LLVM's words. */
#ifndef PK_VIEW_LLVM_SUMMARY_LISTING_H
#define PK_VIEW_LLVM_SUMMARY_LISTING_H

#include "base/summary.h"
#include "io/sink.h"

void pk_list_totals(struct pk_sink *sink, const struct pk_summary_totals *totals);
void pk_list_cutoffs(struct pk_sink *sink, const struct pk_summary_totals *totals,
                     const struct pk_cutoff *cutoffs, size_t ncutoffs);

#endif
