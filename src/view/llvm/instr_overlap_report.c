#include "analysis/compare/instr_overlap.h"
#include "view/llvm/overlap_report.h"

static void put_measure(struct pk_sink *sink, const struct pk_instr_overlap *overlap,
                        unsigned measure)
{
    static const char *const names[PK_NMEASURES] = {[PK_CALL_TARGETS] = "IndirectCall",
                                                    [PK_MEMOP_SIZES] = "MemOP",
                                                    [PK_VTABLES] = "VTable",
                                                    [PK_EDGES] = "Edge"};
    const char *name = names[measure];
    pk_putf(sink, "  %s profile overlap: %.3f%%\n", name, overlap->common.of[measure] * 100);
    if (overlap->mismatched.nentries)
        pk_putf(sink, "  Mismatched count percentage (%s): %.3f%%\n", name,
                overlap->mismatched.of[measure] * 100);
    if (overlap->unique.nentries)
        pk_putf(sink, "  Percentage of %s profile only in test_profile: %.3f%%\n", name,
                overlap->unique.of[measure] * 100);
    pk_putf(sink, "  %s profile base count sum: %.0f\n", name, overlap->base.of[measure]);
    pk_putf(sink, "  %s profile test count sum: %.0f\n", name, overlap->test.of[measure]);
}

static void put_overlap(struct pk_sink *sink, const struct pk_instr_overlap *overlap,
                        const char *entries)
{
    pk_putf(sink, "  # of %s overlap: %zu\n", entries, overlap->common.nentries);
    if (overlap->mismatched.nentries)
        pk_putf(sink, "  # of %s mismatch: %zu\n", entries, overlap->mismatched.nentries);
    if (overlap->unique.nentries)
        pk_putf(sink, "  # of %s only in test_profile: %zu\n", entries, overlap->unique.nentries);
    put_measure(sink, overlap, PK_EDGES);
    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++)
        if (overlap->base.of[kind] > 0 || overlap->test.of[kind] > 0)
            put_measure(sink, overlap, kind);
}

struct report {
    struct pk_sink *sink;
    const struct pk_overlap_selection *selection;
};

static void put_function(void *context, const struct pk_record *test,
                         const struct pk_instr_overlap *overlap)
{
    const struct report *report = context;
    if (!pk_picks_record(report->selection, test))
        return;
    pk_putf(report->sink, "Function level:\n  Function: %s (Hash=%" PRIu64 ")\n", test->name->text,
            test->hash);
    put_overlap(report->sink, overlap, "edge counters");
}

struct pk_error *pk_report_instr_overlap(struct pk_sink *sink, const struct pk_pair *pair,
                                         const struct pk_overlap_selection *selection,
                                         bool context_sensitive)
{
    const struct pk_instr_overlap_options options = {.nthreads = pair->sides[0]->nthreads,
                                                     .context_sensitive = context_sensitive,
                                                     .on_function = put_function,
                                                     .context = &(struct report){sink, selection}};
    struct pk_instr_overlap overlap;
    if (!pk_instr_overlap(pair->sides[0]->instr, pair->sides[1]->instr, &options, &overlap))
        return pk_error_nomem();
    if (overlap.base.of[PK_EDGES] == 0 || overlap.test.of[PK_EDGES] == 0) {
        pk_put_path(sink, "Sum of edge counts for profile ",
                    pair->paths[overlap.base.of[PK_EDGES] > 0], " is 0.\n");
        return NULL;
    }
    pk_put_overlap_heading(sink, pair);
    put_overlap(sink, &overlap, "functions");
    return NULL;
}
