/* fitting.h - what the commands share that hold a profile against a binary. */
#ifndef PK_CLI_FITTING_H
#define PK_CLI_FITTING_H

#include "cli/viewing.h"
#include "view/hot/fit.h"

enum { PK_EXIT_UNDER_THE_GATE = 2 };

struct pk_fit_args {
    pk_word_list binaries;
    double min_percent;
    uint64_t max_nrows;
    uint32_t width;
};

#define PK_DEFAULT_FIT_ARGS {.max_nrows = PK_NROWS_NOT_GIVEN}

/* Rows for a command's table. ARG is its macro for a member, and its struct has one named fit. */
// clang-format off
#define PK_FIT_LIST_OPTIONS(ARG)                                                                   \
    {"topn", "N", .letter = 'n', ARG(fit.max_nrows),                                               \
     .help = "Cut each list to N functions, or not at all for 0 (default: 10; with --json, 0)."},  \
    {"width", "N", ARG(fit.width), .help = "Fit N columns (default: COLUMNS, or the terminal's)."}
// clang-format on

static inline size_t pk_fit_nrows(const struct pk_fit_args *args, bool is_json)
{
    return pk_max_nrows(args->max_nrows, is_json ? 0 : 10);
}

/* For the value of --fail-under. */
struct pk_error *pk_check_percent(double percent);

/* Fills fit, which the caller frees even on failure, and a report of it for the named profile. */
struct pk_error *pk_fit_by_args(const struct pk_fit_args *args, unsigned nthreads,
                                const struct pk_outline *outline, struct pk_fit *fit,
                                struct pk_fit_report *report);

/* Writes the report as all that a command has to say. */
struct pk_error *pk_write_fit(const char *path, const char *command,
                              const struct pk_fit_report *report, bool is_json, uint32_t width);

/* Says so, and sets the exit status, if the fit is under the percentage. */
void pk_gate_fit(const struct pk_fit *fit, double min_percent,
                 const struct pk_invocation *invocation);

#endif
