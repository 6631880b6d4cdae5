/* select.h - keeping some of a profile's functions, and reshaping its samples. */
#ifndef PK_PROFILE_SELECT_H
#define PK_PROFILE_SELECT_H

#include "profile/profile.h"
#include "sample/passes/reshape.h"

/* Counters take only the filter of how. is_sparse drops those of functions that never ran. */
static inline struct pk_error *pk_profile_select(struct pk_profile *profile,
                                                 const struct pk_reshaping *how, bool is_sparse,
                                                 const struct pk_listener *listener)
{
    if (profile->samples)
        return pk_reshape(profile->samples, how, listener);
    if (!pk_instr_filter(profile->instr, how->filter, listener))
        return pk_error_nomem();
    if (is_sparse)
        pk_instr_drop_unexecuted(profile->instr, profile->nthreads);
    return NULL;
}

#endif
