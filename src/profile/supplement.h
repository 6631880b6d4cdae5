/*
 * supplement.h - warming the functions that training left cold but production samples show to run.
 *
 * Such a function's counts are scaled up. If too many are zero to say anything about its branches,
 * it gets a pseudo count instead, which tells the compiler only how hot it is.
 */
#ifndef PK_PROFILE_SUPPLEMENT_H
#define PK_PROFILE_SUPPLEMENT_H

#include "instr/pseudo.h"
#include "sample/profile.h"

struct pk_supplementing {
    double max_zero_share; /* of a function's counters, for it to be scaled */
    uint32_t min_ncounts;  /* a smaller function is left alone */
    uint32_t cold_count;   /* in the instrumentation profile; 0 to take its summary's */
    bool merges_contexts;  /* for the summary of the samples */
    enum pk_pseudo_form pseudo_form;
    const struct pk_listener *listener;
};

#define PK_DEFAULT_SUPPLEMENTING {.max_zero_share = 0.7, .min_ncounts = 10, .merges_contexts = true}

/*
 * Tells the listener what changed. The records of each name must be adjacent. False if memory runs
 * out.
 */
PK_MUST_USE bool pk_supplement(struct pk_instr_profile *profile, struct pk_sample_profile *samples,
                               const struct pk_supplementing *options);

#endif
