/*
 * fit.h - how much of a profile a compiler will apply to a build, and why it will not the rest.
 *
 * Counts are those of the profile's outline, so a function has the figure that every view gives it.
 * A function that does not fit takes all that was inlined into it along, as it does in a compiler.
 */
#ifndef PK_ANALYSIS_STALE_FIT_H
#define PK_ANALYSIS_STALE_FIT_H

#include "analysis/outline/outline.h"
#include "analysis/stale/moves.h"

enum { PK_NCAUSES = PK_OTHER_HASH + 1 };

struct pk_lost_function {
    const struct pk_outline_function *function;
    enum pk_stale_cause cause;
    const struct pk_name *new_name; /* or NULL */
    uint64_t count;
};

/* It borrows from the outline. A zeroed struct is empty. */
struct pk_fit {
    uint64_t total;
    uint64_t lost, lost_by[PK_NCAUSES];
    PK_VEC(struct pk_lost_function) losses; /* the largest first */
    /* After carrying, parts of what is not lost: */
    uint64_t moved;   /* to another location or name */
    uint64_t foreign; /* of functions that the old build lacks, which stay as they are */
    size_t nrenamed;  /* functions */
};

/* From 0 to 1; 1 for a profile without counts. */
static inline double pk_fit_share(const struct pk_fit *fit)
{
    return fit->total ? 1 - (double)fit->lost / (double)fit->total : 1;
}

/* nthreads is 0 for one on each core. Free the fit even if this fails. */
struct pk_error *pk_fit_binaries(struct pk_fit *fit, const struct pk_outline *outline,
                                 const char *const *binaries, size_t nbinaries, unsigned nthreads);
void pk_fit_free(struct pk_fit *fit);

/* The rest is for the files in this folder. Both are false if memory runs out. */

/* The old build is the outline's profile. This gives both builds partners. */
PK_MUST_USE bool pk_fit_builds(struct pk_fit *fit, const struct pk_outline *outline,
                               struct pk_build builds[PK_NSIDES], unsigned nthreads);

/* What is lost if the samples are moved. */
PK_MUST_USE bool pk_fit_after_moves(struct pk_fit *fit, const struct pk_outline *outline,
                                    const struct pk_moves *moves);

/* Whether the samples are of other code than the function has, so that no move applies to them. */
static inline bool pk_has_other_checksum(const struct pk_samples *samples,
                                         const struct pk_definition *definition)
{
    return samples->checksum && definition->checksum && samples->checksum != definition->checksum;
}

#endif
