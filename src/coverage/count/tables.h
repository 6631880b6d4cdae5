/* tables.h - the rows of a summary: one table of all files, or one for each folder. */
#ifndef PK_COVERAGE_COUNT_TABLES_H
#define PK_COVERAGE_COUNT_TABLES_H

#include "coverage/count/summary.h"
#include "coverage/coverage.h"

struct pk_cov_row {
    struct pk_text path;            /* a folder's ends with a slash */
    const struct pk_cov_file *file; /* NULL for a folder */
    size_t index;                   /* of the file, among those reported */
    struct pk_cov_summary summary;
};

struct pk_cov_table {
    struct pk_text folder; /* the start that all rows' paths share, up to a slash */
    struct pk_cov_row *rows;
    size_t nrows;
    struct pk_cov_summary total;
    bool is_of_folder;
};

/* summaries has one for each reported file. free(table->rows) ends it. False if memory runs out. */
PK_MUST_USE bool pk_cov_table_of_files(const struct pk_coverage *coverage,
                                       const struct pk_cov_summary *summaries,
                                       struct pk_cov_table *table);

/*
 * Visits a table for each folder in which the paths of a table of files part, with its folders
 * before its files. The outermost comes last. It reorders the rows, of which there must be one.
 */
typedef struct pk_error *pk_table_visitor(void *context, const struct pk_cov_table *table,
                                          bool is_outermost);
struct pk_error *pk_cov_visit_folders(struct pk_cov_table *files, pk_table_visitor *visit,
                                      void *context);

#endif
