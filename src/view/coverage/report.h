/* report.h - summaries as tables of text, in LLVM's layout. */
#ifndef PK_VIEW_COVERAGE_REPORT_H
#define PK_VIEW_COVERAGE_REPORT_H

#include "coverage/count/tables.h"
#include "view/coverage/style.h"

/* *width is that of the first column. It starts as 0, and only grows from one table to the next. */
void pk_put_file_table(struct pk_sink *sink, const struct pk_cov_style *style,
                       const struct pk_cov_table *table, size_t *width);

size_t pk_file_table_width(const struct pk_cov_style *style, const struct pk_cov_table *table);

/* A table for each reported file. The functions need their names. */
struct pk_error *pk_put_function_report(const struct pk_terminal *terminal,
                                        const struct pk_coverage *coverage,
                                        const struct pk_cov_style *style);

#endif
