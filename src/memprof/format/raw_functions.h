/* raw_functions.h - listing the allocations and call sites of a raw file under their functions. */
#ifndef PK_MEMPROF_FORMAT_RAW_FUNCTIONS_H
#define PK_MEMPROF_FORMAT_RAW_FUNCTIONS_H

#include "base/sort.h"
#include "memprof/format/raw_addresses.h"

/* Each is the id of a function, and an allocation or call site that the function is to list. */
typedef PK_VEC(struct pk_keyed) pk_raw_entries;

/*
 * Gives the profile its functions, in the order of their first entries. allocations has a list for
 * each range of records. The call sites follow from the addresses' first uses. False if memory runs
 * out.
 */
PK_MUST_USE bool pk_list_raw_functions(struct pk_heap_profile *profile, unsigned nthreads,
                                       const pk_raw_entries *allocations, size_t nlists,
                                       const struct pk_raw_addresses *addresses);

#endif
