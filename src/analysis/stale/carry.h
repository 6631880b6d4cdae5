/* carry.h - moving a sample profile from the source of one build to that of another. */
#ifndef PK_ANALYSIS_STALE_CARRY_H
#define PK_ANALYSIS_STALE_CARRY_H

#include "analysis/stale/fit.h"

struct pk_carrying {
    const char *const *binaries[PK_NSIDES];
    size_t nbinaries[PK_NSIDES];
    const char *patch_path; /* or NULL */
    unsigned nthreads;      /* 0 for one on each core */
    const struct pk_listener *listener;
};

/*
 * Sets *carried, which shares the names of the outline's profile, and says in fit what became of
 * the counts. The caller frees both, even on failure.
 */
struct pk_error *pk_carry(const struct pk_outline *outline, const struct pk_carrying *how,
                          struct pk_profile **carried, struct pk_fit *fit);

#endif
