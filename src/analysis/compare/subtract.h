/* subtract.h - taking the counts of one profile from those of another, stopping at zero. */
#ifndef PK_ANALYSIS_COMPARE_SUBTRACT_H
#define PK_ANALYSIS_COMPARE_SUBTRACT_H

#include "analysis/compare/pair.h"

struct pk_subtraction {
    bool only_new;  /* a count goes wholly if the second profile's is above zero, else stays */
    bool is_sparse; /* sample profiles lose what is left at zero */
    const struct pk_listener *listener;
    const char *const
        *binaries; /* which front-end counters need; see coverage/questions/subtraction.h */
    size_t nbinaries;
};

/* Changes the first of the pair. A function whose code differs stays whole, with a warning. */
struct pk_error *pk_subtract(const struct pk_pair *pair, const struct pk_subtraction *how);

#endif
