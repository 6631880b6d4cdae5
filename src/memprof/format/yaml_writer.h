/* yaml_writer.h - a heap profile as YAML, in one form for raw files and one for others. */
#ifndef PK_MEMPROF_FORMAT_YAML_WRITER_H
#define PK_MEMPROF_FORMAT_YAML_WRITER_H

#include "io/sink.h"
#include "memprof/summary.h"

/* The thresholds serve a profile that has no summary of its own. nthreads is 0 to choose. False if
 * memory runs out. */
PK_MUST_USE bool pk_list_heap(struct pk_sink *sink, const struct pk_heap_profile *profile,
                              const struct pk_heap_stacks *stacks,
                              const struct pk_heap_thresholds *thresholds, unsigned nthreads);

/* The part after the summary, for a raw file read with every field and its histograms. */
PK_MUST_USE bool pk_list_raw_heap(struct pk_sink *sink, const struct pk_heap_profile *profile,
                                  const struct pk_heap_stacks *stacks, unsigned nthreads);

#endif
