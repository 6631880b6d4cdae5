/* tallies.h - the summaries of an instance, a function and a file, by either rule. */
#ifndef PK_COVERAGE_COUNT_TALLIES_H
#define PK_COVERAGE_COUNT_TALLIES_H

#include "coverage/count/file.h"

struct pk_cov_tally pk_cov_tally_decision(const struct pk_cov_decision *decision);

struct pk_cov_summary pk_cov_summarize_instance(struct pk_cov_counter *counter,
                                                const struct pk_cov_member *member);

struct pk_cov_function_row {
    const struct pk_cov_function *function;
    struct pk_cov_summary summary;
};

struct pk_cov_function_table {
    struct pk_cov_function_row *rows;
    size_t nrows;
    struct pk_cov_summary total;
};

/*
 * It starts the counter on the file, whose functions need their names. LLVM's rule has a row for
 * each instance, and adds them up. The union rule has one for each function, and the file's total,
 * in which a line counts once though both a closure and the function around it have it.
 */
struct pk_cov_function_table pk_cov_summarize_functions(struct pk_cov_counter *counter,
                                                        const struct pk_cov_file *file);

/* For the union rule, the file must have its listing. */
struct pk_cov_summary pk_cov_summarize_file(struct pk_cov_counter *counter,
                                            const struct pk_counted_file *file, bool with_regions);

#endif
