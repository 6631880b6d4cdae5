/* raw_functions.h - listing the allocations and call sites of a raw file under their functions. */
#ifndef PK_MEMPROF_FORMAT_RAW_FUNCTIONS_H
#define PK_MEMPROF_FORMAT_RAW_FUNCTIONS_H

#include "memprof/format/raw_addresses.h"

/*
 * Gives the profile its functions, once the contexts have their allocations and the addresses their
 * first uses. nentries tells, for each range of records, how many frames the innermost addresses of
 * its allocations have. False if memory runs out.
 */
PK_MUST_USE bool pk_list_raw_functions(struct pk_heap_profile *profile,
                                       const struct pk_raw_dumps *dumps,
                                       const struct pk_raw_addresses *addresses,
                                       const size_t *nentries);

#endif
