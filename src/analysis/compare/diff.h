/* diff.h - which functions make two profiles differ. In each array of two, the old comes first. */
#ifndef PK_ANALYSIS_COMPARE_DIFF_H
#define PK_ANALYSIS_COMPARE_DIFF_H

#include "analysis/compare/pair.h"

enum { PK_NCHANGES = PK_COLDER + 1 };

struct pk_changed_function {
    uint64_t md5;
    const struct pk_name *name; /* or NULL */
    uint64_t counts[2];         /* of its own blocks, in every context and wherever inlined */
    double shares[2];
    double importance;
};

/* It borrows names from its pair. A zeroed struct is empty. */
struct pk_diff {
    double similarity; /* from 0 to 1; 0 if either profile has no counts */
    uint64_t totals[2];
    PK_VEC(struct pk_changed_function) lists[PK_NCHANGES]; /* by falling importance */
};

/* May flatten the profiles. Free the diff even if this fails. */
struct pk_error *pk_diff(const struct pk_pair *pair, bool context_sensitive,
                         const struct pk_listener *listener, struct pk_diff *diff);
void pk_diff_free(struct pk_diff *diff);

#endif
