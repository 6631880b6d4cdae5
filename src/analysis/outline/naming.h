/* naming.h - looking up many names of a profile's functions on several threads. */
#ifndef PK_ANALYSIS_OUTLINE_NAMING_H
#define PK_ANALYSIS_OUTLINE_NAMING_H

#include "profile/profile.h"

struct pk_nameable {
    uint64_t md5;
    const struct pk_name **name; /* it is set if it is NULL */
};

/* As pk_profile_name() for each item, but without taking turns at the table's lock. */
void pk_name_each(const struct pk_profile *profile, unsigned nthreads, size_t count,
                  struct pk_nameable (*item_at)(const void *context, size_t item),
                  const void *context);

#endif
