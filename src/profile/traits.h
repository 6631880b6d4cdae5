/* traits.h - the words that tell one sort of profile from the others of its kind. */
#ifndef PK_PROFILE_TRAITS_H
#define PK_PROFILE_TRAITS_H

#include "instr/profile.h"
#include "sample/profile.h"

struct pk_traits {
    const char *words[6];
    size_t count;
};

struct pk_traits pk_traits_of_instr(const struct pk_instr_profile *profile);
struct pk_traits pk_traits_of_samples(const struct pk_sample_profile *profile);

#endif
