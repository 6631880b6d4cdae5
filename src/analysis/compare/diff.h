/*
 * diff.h - which functions make two profiles differ. In each array of two, the old comes first.
 *
 * A function's figure is its own count in the profile's outline, so it is that of every other view.
 */
#ifndef PK_ANALYSIS_COMPARE_DIFF_H
#define PK_ANALYSIS_COMPARE_DIFF_H

#include "analysis/compare/pair.h"
#include "analysis/stale/fit.h"

enum { PK_NCHANGES = PK_COLDER + 1 };

struct pk_changed_function {
    uint64_t md5;
    const struct pk_outline_function *function; /* from a side that knows its name, if one does */
    uint64_t counts[2];
    double shares[2];
    double importance;
};

typedef PK_VEC(struct pk_changed_function) pk_change_list;

/* One that vanished, and one that appeared under its name but for the suffix. */
struct pk_suffix_change {
    const struct pk_changed_function *sides[2];
};

/* It borrows from its pair. A zeroed struct is empty. */
struct pk_diff {
    double similarity; /* from 0 to 1; 0 if either profile has no counts, and for heaps */
    uint64_t totals[2];
    pk_change_list lists[PK_NCHANGES];        /* by falling importance */
    PK_VEC(struct pk_suffix_change) suffixes; /* by falling old count */
    bool has_moved_lines;                     /* the stale ones are those that a fit found */
    bool can_be_stale;                        /* both have hashes or checksums, or that */
    struct pk_outline outlines[2];            /* if pk_diff() made them */
};

/*
 * Either may flatten the profiles. Free the diff even if they fail. fit may be NULL, or that of the
 * old profile to a new binary, which tells whose lines have moved.
 */
struct pk_error *pk_diff(const struct pk_pair *pair, struct pk_outline_options options,
                         const struct pk_fit *fit, const struct pk_listener *listener,
                         struct pk_diff *diff);

/* For outlines that are at hand, which may be of heaps too. The paths are for messages. */
struct pk_error *pk_diff_outlines(const struct pk_outline *const outlines[2],
                                  const char *const paths[2], const struct pk_fit *fit,
                                  struct pk_diff *diff);
void pk_diff_free(struct pk_diff *diff);

#endif
