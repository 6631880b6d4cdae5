/* check_report.h - what check found, for people and as JSON. */
#ifndef PK_VIEW_CHECK_REPORT_H
#define PK_VIEW_CHECK_REPORT_H

#include "analysis/check/check.h"
#include "io/sink.h"

struct pk_check_totals {
    size_t nbad, nwith_remarks;
};

struct pk_check_totals pk_check_totals_of(const struct pk_check *check);

/* With is_quiet, files that are sound and have no remarks are left out. */
void pk_put_check(struct pk_sink *sink, const struct pk_check *check, bool is_quiet);
void pk_put_check_as_json(struct pk_sink *sink, const struct pk_check *check, bool is_quiet);

#endif
