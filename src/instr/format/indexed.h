/*
 * indexed.h - the format that compilers read.
 *
 * A header, summaries, a chained hash table of functions keyed by the MD5 of their names, and then
 * sections for whatever else the version holds. Always little-endian.
 */
#ifndef PK_INSTR_FORMAT_INDEXED_H
#define PK_INSTR_FORMAT_INDEXED_H

#include "instr/raw/name_chunks.h"
#include "instr/raw/sections.h"
#include "memprof/format/indexed.h"

enum { PK_SUMMARY_NFIELDS = 6, PK_SUMMARY_CUTOFF_NWORDS = 3 };

/* Fills an empty profile. It only finds a MemProf section, which pk_read_heap_section() reads. */
struct pk_error *pk_indexed_read(const struct pk_file *file, struct pk_name_decoder *decoder,
                                 struct pk_instr_profile *profile);

/*
 * The same, in little memory. The profile has a few thousand records at a time, with all those of
 * one name together, and drops them once take() has seen them. That is false if memory runs out.
 */
struct pk_error *pk_indexed_read_in_pieces(const struct pk_file *file,
                                           struct pk_name_decoder *decoder,
                                           struct pk_instr_profile *profile,
                                           bool (*take)(void *context), void *context);

/*
 * Writes the version in profile->origin, in one pass and without seeking. The records must be in
 * name order, and hold only what that version can (see adapt.h). heap is written if the flags
 * say that there is a MemProf section.
 */
struct pk_error *pk_indexed_write(const struct pk_instr_profile *profile,
                                  const struct pk_heap_profile *heap,
                                  const struct pk_heap_stacks *stacks, unsigned nthreads,
                                  struct pk_sink *sink);

#endif
