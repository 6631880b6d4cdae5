/* export.h - coverage for other programs: lcov's tracefile, LLVM's JSON and Cobertura's XML. */
#ifndef PK_VIEW_COVERAGE_EXPORT_H
#define PK_VIEW_COVERAGE_EXPORT_H

#include "coverage/coverage.h"
#include "io/sink.h"
#include "view/coverage/style.h"

struct pk_cov_export {
    bool is_summary, skips_functions;
    bool skips_branches, skips_decisions; /* in lcov */
    bool unifies_branches;                /* in lcov, by LLVM's rule; the union rule always does */
    bool skips_expansions;                /* in JSON */
    unsigned release;                     /* of LLVM, whose version of the JSON is written */
    const struct pk_cov_changes *changes; /* for JSON; or NULL */
};

static inline bool pk_export_has_functions(const struct pk_cov_export *export)
{
    return !export->is_summary && !export->skips_functions;
}

/* The functions that they list need their names. LLVM's JSON lists those of every file. */
struct pk_error *pk_put_lcov(struct pk_sink *sink, const struct pk_coverage *coverage,
                             const struct pk_cov_export *export);
struct pk_error *pk_put_coverage_json(struct pk_sink *sink, const struct pk_coverage *coverage,
                                      const struct pk_cov_export *export);

/* The style must have its root. seconds is the time of the runs, from 1970. */
struct pk_error *pk_put_cobertura(struct pk_sink *sink, const struct pk_coverage *coverage,
                                  const struct pk_cov_style *style, int64_t seconds);

#endif
