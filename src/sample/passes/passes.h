/*
 * passes.h - reshaping a sample profile in place.
 *
 * Each pass tells the listener, which may be NULL, of sums that saturate and of samples left out
 * for their checksum. Each is false if memory runs out, and the profile is then fit only to be
 * freed.
 */
#ifndef PK_SAMPLE_PASSES_PASSES_H
#define PK_SAMPLE_PASSES_PASSES_H

#include "base/filter.h"
#include "sample/profile.h"

/*
 * Makes each context an inlinee of its caller, or a base profile if the caller has no samples. With
 * copies_to_base, each inlinee is added to its base profile too, and marked as duplicated.
 */
PK_MUST_USE bool pk_nest(struct pk_sample_profile *profile, bool copies_to_base,
                         const struct pk_listener *listener);

/*
 * Leaves one profile for each function: the sum of its contexts or, without contexts, of its
 * inlinees.
 */
PK_MUST_USE bool pk_flatten(struct pk_sample_profile *profile, const struct pk_listener *listener);

struct pk_cold_policy {
    uint64_t threshold; /* a context whose total is below it is cold */
    bool merges;        /* cold contexts into their last nframes frames */
    uint32_t nframes;
    bool trims;      /* whatever is cold, or still is after merging */
    bool only_bases; /* are cold, which leaves a pre-inliner's decisions whole */
};

PK_MUST_USE bool pk_merge_and_trim_cold(struct pk_sample_profile *profile,
                                        struct pk_cold_policy policy,
                                        const struct pk_listener *listener);

/* Matches each context as its text. */
PK_MUST_USE bool pk_sample_filter(struct pk_sample_profile *profile, const struct pk_filter *filter,
                                  const struct pk_listener *listener);

#endif
