/* overview.h - the totals of all reported files, and the lines that each misses. */
#ifndef PK_COVERAGE_COUNT_OVERVIEW_H
#define PK_COVERAGE_COUNT_OVERVIEW_H

#include "coverage/count/tables.h"

struct pk_cov_overview {
    struct pk_cov_table table;
    pk_line_set *missed; /* by a row's index, if asked for */
};

/* Free it even if this fails. */
struct pk_error *pk_cov_overview_init(struct pk_cov_overview *overview,
                                      const struct pk_coverage *coverage, bool with_lines);
void pk_cov_overview_free(struct pk_cov_overview *overview);

#endif
