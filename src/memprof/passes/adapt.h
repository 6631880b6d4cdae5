/* adapt.h - making a merged heap profile fit the section that it will be written in. */
#ifndef PK_MEMPROF_PASSES_ADAPT_H
#define PK_MEMPROF_PASSES_ADAPT_H

#include "base/error.h"
#include "memprof/summary.h"
#include "memprof/versions.h"

/*
 * Sets the version, the schema and the summary, and warns of what they drop. It changes nothing
 * that the struct points to, so a shallow copy of a shared profile will do.
 */
struct pk_error *pk_heap_adapt(struct pk_heap_profile *heap, struct pk_heap_target target,
                               const struct pk_heap_thresholds *thresholds, unsigned nthreads,
                               const struct pk_listener *listener);

#endif
