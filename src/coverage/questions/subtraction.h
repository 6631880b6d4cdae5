/*
 * subtraction.h - whether one front-end profile, taken from another, gives true coverage.
 *
 * A region's count is often the difference of two counters. So a counter that stops at 0, or that
 * is cleared alone, gives counts to code that never ran.
 */
#ifndef PK_COVERAGE_QUESTIONS_SUBTRACTION_H
#define PK_COVERAGE_QUESTIONS_SUBTRACTION_H

#include "instr/profile.h"

struct pk_cov_subtraction {
    const struct pk_instr_profile *first, *taken, *result;
    const char *taken_path;
    bool only_new;
    const char *const *binaries;
    size_t nbinaries;
};

/* An error unless every region and branch of the result has just the count that is meant. */
struct pk_error *pk_cov_check_subtraction(const struct pk_cov_subtraction *subtraction);

#endif
