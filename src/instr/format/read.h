/* read.h - reading an instrumentation profile of any format, which its content tells. */
#ifndef PK_INSTR_FORMAT_READ_H
#define PK_INSTR_FORMAT_READ_H

#include "instr/raw/reader.h"
#include "memprof/format/read.h"

/* Fills an empty profile, with the records in the file's order. An empty file is an error. */
struct pk_error *pk_instr_read(struct pk_raw_reader *reader, const struct pk_file *file,
                               struct pk_instr_profile *profile);

/*
 * The same, but it also fills an empty heap profile: from a raw or YAML one, which leaves the
 * counters empty, or from an indexed file's MemProf section.
 */
struct pk_error *pk_read_with_heap(struct pk_raw_reader *reader,
                                   const struct pk_heap_reader *heap_reader,
                                   const struct pk_file *file, struct pk_instr_profile *profile,
                                   struct pk_heap_profile *heap);

#endif
