/* markers.h - the comments by which a source file leaves lines out of its coverage, as in lcov. */
#ifndef PK_COVERAGE_QUESTIONS_MARKERS_H
#define PK_COVERAGE_QUESTIONS_MARKERS_H

#include "coverage/coverage.h"

/* Reads the reported files that can be read, and tells the listener what their markers removed. */
struct pk_error *pk_cov_honour_markers(struct pk_coverage *coverage,
                                       const struct pk_listener *listener);

#endif
