/* read.h - reading a heap profile: raw, YAML, or the section of an indexed file. */
#ifndef PK_MEMPROF_FORMAT_READ_H
#define PK_MEMPROF_FORMAT_READ_H

#include "input/identify.h"
#include "memprof/format/admission.h"
#include "memprof/format/symbolizer.h"
#include "memprof/versions.h"

/* One per thread, though they may share all but the namer. */
struct pk_heap_reader {
    struct pk_heap_stacks *stacks;
    struct pk_symbolizer *symbolizer;
    struct pk_lender *lender; /* of the memory for allocations, so that a sum need not copy them */
    struct pk_admission *admission; /* or NULL */
    struct pk_namer *namer;
    unsigned nthreads;   /* for the work within one input; 0 to choose */
    uint32_t raw_schema; /* the fields to keep of a raw file, if its own compiler needs no more */
    bool keeps_histograms;
};

/* Each fills an empty profile, which must be freed even if it fails. */
struct pk_error *pk_read_raw_heap(const struct pk_heap_reader *reader, const struct pk_file *file,
                                  struct pk_heap_profile *profile);
struct pk_error *pk_read_yaml_heap(const struct pk_heap_reader *reader, const struct pk_file *file,
                                   struct pk_heap_profile *profile);
struct pk_error *pk_read_heap_section(const struct pk_heap_reader *reader,
                                      const struct pk_file *file, uint64_t offset,
                                      struct pk_heap_profile *profile);

/* Fills an empty profile from one that has other tables and no histograms. False if memory runs
 * out. */
PK_MUST_USE bool pk_heap_copy(const struct pk_heap_reader *reader,
                              const struct pk_heap_profile *source,
                              const struct pk_heap_stacks *source_stacks,
                              struct pk_heap_profile *profile);

#endif
