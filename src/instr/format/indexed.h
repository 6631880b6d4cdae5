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

enum { PK_TABLE_HEADER_NBYTES = 16 }; /* the numbers of buckets and functions; the buckets follow */

/* Fills an empty profile. It only finds a MemProf section, which pk_read_heap_section() reads. */
struct pk_error *pk_indexed_read(const struct pk_file *file, struct pk_name_decoder *decoder,
                                 struct pk_instr_profile *profile);

struct pk_indexed_header {
    const struct pk_indexed_format *format;
    uint64_t chains_at, table_at, binary_ids_at, traces_at, vtable_names_at;
};

/* A function that is one record with counters alone, as its file has it. Its MD5 is unchecked. */
struct pk_plain_function {
    struct pk_text name;
    uint64_t md5, hash;
    const uint8_t *counts;
    uint32_t ncounts;
};

/* Returns false to leave the function to the reader, which then makes a record of it. */
typedef bool pk_plain_taker(void *context, const struct pk_plain_function *function);

struct pk_chain_reading {
    pk_plain_taker *take; /* or NULL */
    void *context;
    uint64_t nfunctions; /* counts those that are read */
};

/*
 * The same in steps, each on a piece of the file: its start, some whole chains, and what follows
 * the table.
 */
struct pk_error *pk_indexed_read_header(const struct pk_file *piece,
                                        struct pk_indexed_header *header,
                                        struct pk_instr_profile *profile);
struct pk_error *pk_indexed_read_chains(const struct pk_file *piece,
                                        const struct pk_indexed_header *header,
                                        struct pk_name_decoder *decoder,
                                        struct pk_instr_profile *profile,
                                        struct pk_chain_reading *how);
struct pk_error *pk_indexed_read_extras(const struct pk_file *piece,
                                        const struct pk_indexed_header *header,
                                        struct pk_name_decoder *decoder,
                                        struct pk_instr_profile *profile);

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
