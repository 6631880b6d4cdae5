/*
 * stale.h - telling which binaries in a directory are left from an older build.
 *
 * One that merely never ran must stay, since its code is not covered. And times alone prove
 * nothing, since copying changes them. So a binary is stale only if it also disagrees with the
 * others about the functions of a source file, or if its source is gone.
 */
#ifndef PK_COVERAGE_RUNS_STALE_H
#define PK_COVERAGE_RUNS_STALE_H

#include "coverage/coverage.h"

struct pk_stale_program {
    const char *path;
    const struct pk_cov_file *source; /* that gave it away */
    bool is_source_gone;
};

typedef PK_VEC(struct pk_stale_program) pk_stale_programs;

/*
 * The coverage must have its extents. has_run is by program. directory is the working one, where
 * sources are expected. False if memory runs out.
 */
PK_MUST_USE bool pk_cov_find_stale(const struct pk_coverage *coverage, const bool *has_run,
                                   const char *directory, pk_stale_programs *stale);

#endif
