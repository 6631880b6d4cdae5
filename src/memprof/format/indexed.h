/*
 * indexed.h - the MemProf section of an indexed file, which has versions of its own.
 *
 * A header, a schema, and a hash table of functions. Version 2 keeps frames and stacks in two more
 * hash tables; later ones, in arrays (see stack_array.h). Offsets count from the start of the file.
 */
#ifndef PK_MEMPROF_FORMAT_INDEXED_H
#define PK_MEMPROF_FORMAT_INDEXED_H

#include "base/cursor.h"
#include "base/sink.h"
#include "memprof/read.h"
#include "memprof/summary.h"

struct pk_heap_format {
    uint8_t version;
    uint8_t first_release; /* of LLVM, to read it */
    bool has_arrays;
    bool has_extras; /* a summary, the callees of call sites, and data accesses */
};

/* NULL for a version that profkit does not know. */
static inline const struct pk_heap_format *pk_heap_format(uint64_t version)
{
    static const struct pk_heap_format formats[] = {
        {2, 19, false, false}, {3, 19, true, false}, {4, 21, true, true}};
    bool is_known = version >= PK_OLDEST_INDEXED_HEAP && version <= PK_NEWEST_INDEXED_HEAP;
    return is_known ? &formats[version - PK_OLDEST_INDEXED_HEAP] : NULL;
}

enum { PK_HEAP_SUMMARY_NFIELDS = sizeof(struct pk_heap_summary) / sizeof(uint64_t) };

/*
 * Appends the section to an empty memory sink, in the profile's version and schema, and with its
 * summary. offset is where the section will be in the file.
 */
struct pk_error *pk_write_heap_section(const struct pk_heap_profile *profile,
                                       const struct pk_heap_stacks *stacks, uint64_t offset,
                                       struct pk_sink *sink);

void pk_read_data_accesses(struct pk_cursor *c, struct pk_namer *namer,
                           struct pk_data_accesses *data);
PK_MUST_USE bool pk_write_data_accesses(struct pk_sink *sink, const struct pk_data_accesses *data);

#endif
