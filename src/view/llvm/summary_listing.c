#include "view/llvm/summary_listing.h"

void pk_list_totals(struct pk_sink *sink, const struct pk_summary_totals *totals)
{
    pk_putf(sink,
            "Total functions: %" PRIu64 "\n"
            "Maximum function count: %" PRIu64 "\n"
            "Maximum internal block count: %" PRIu64 "\n"
            "Total number of blocks: %" PRIu64 "\n"
            "Total count: %" PRIu64 "\n",
            totals->nfunctions, totals->max_function_count, totals->max_internal_count,
            totals->ncounts, totals->total);
}

void pk_list_cutoffs(struct pk_sink *sink, const struct pk_summary_totals *totals,
                     const struct pk_cutoff *cutoffs, size_t ncutoffs)
{
    pk_put_string(sink, "Detailed summary:\n");
    for (const struct pk_cutoff *cutoff = cutoffs; cutoff < cutoffs + ncutoffs; cutoff++) {
        /* In single precision, to round as LLVM does. */
        float of_blocks =
            totals->ncounts ? 100.0F * (float)cutoff->ncounts / (float)totals->ncounts : 0;
        float of_total = (float)cutoff->share / (float)PK_CUTOFF_SCALE * 100;
        pk_putf(sink,
                "%" PRIu64 " blocks (%.2f%%) with count >= %" PRIu64
                " account for %0.6g%% of the total counts.\n",
                cutoff->ncounts, (double)of_blocks, cutoff->min_count, (double)of_total);
    }
}
