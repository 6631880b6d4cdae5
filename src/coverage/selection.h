/* selection.h - which source files a report has, and in what order. */
#ifndef PK_COVERAGE_SELECTION_H
#define PK_COVERAGE_SELECTION_H

#include "coverage/coverage.h"

/* Lists all that the patterns keep, by path. False if memory runs out. */
PK_MUST_USE bool pk_cov_select_all(struct pk_coverage *coverage);

/*
 * Lists those among some local files and folders. By LLVM's rule they come in the order given, and
 * a folder's in the order in which the disk has them; otherwise by path. Relative paths start from
 * directory.
 */
struct pk_error *pk_cov_select(struct pk_coverage *coverage, const char *const *sources,
                               size_t count, const char *directory,
                               const struct pk_listener *listener);

#endif
