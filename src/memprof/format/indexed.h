/*
 * indexed.h - the MemProf section of an indexed file, which has versions of its own.
 *
 * A header, a schema, and a hash table of functions. Up to version 2, frames have a hash table too,
 * and a stack is a list of their keys: within its function's record, or in version 2 in a third
 * table. Later versions keep frames and stacks in arrays (see stack_array.h). Offsets count from
 * the start of the file.
 */
#ifndef PK_MEMPROF_FORMAT_INDEXED_H
#define PK_MEMPROF_FORMAT_INDEXED_H

#include "io/cursor.h"
#include "io/sink.h"
#include "memprof/format/read.h"
#include "memprof/summary.h"

enum { PK_HEAP_SUMMARY_NFIELDS = sizeof(struct pk_heap_summary) / sizeof(uint64_t) };

/*
 * Lays out a section in the profile's version and schema, and with its summary. offset is where it
 * will be in the file, and nthreads is 0 to choose. The section borrows the profile and its stacks.
 * Free it even if this fails.
 */
struct pk_heap_section;
struct pk_error *pk_plan_heap_section(struct pk_heap_section **section,
                                      const struct pk_heap_profile *profile,
                                      const struct pk_heap_stacks *stacks, uint64_t offset,
                                      unsigned nthreads);

/* Each takes NULL for a file without the section. Writing fails only if memory runs out. */
uint64_t pk_heap_section_nbytes(const struct pk_heap_section *section);
struct pk_error *pk_write_heap_section(const struct pk_heap_section *section, struct pk_sink *sink);
void pk_heap_section_free(struct pk_heap_section *section);

void pk_read_data_accesses(struct pk_cursor *c, struct pk_namer *namer,
                           struct pk_data_accesses *data);
PK_MUST_USE bool pk_write_data_accesses(struct pk_sink *sink, const struct pk_data_accesses *data);

#endif
