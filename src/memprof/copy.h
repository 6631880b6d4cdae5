/* copy.h - bringing a heap profile over to other tables of stacks and names. */
#ifndef PK_MEMPROF_COPY_H
#define PK_MEMPROF_COPY_H

#include "memprof/profile.h"

/* Fills an empty profile from a sum, which has no histograms. False if memory runs out. */
PK_MUST_USE bool pk_heap_copy(struct pk_heap_profile *profile, struct pk_heap_stacks *stacks,
                              struct pk_namer *namer, const struct pk_heap_profile *source,
                              const struct pk_heap_stacks *source_stacks);

#endif
