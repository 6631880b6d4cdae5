/*
 * versions.h - the versions of heap profiles, and what each LLVM release asks of one, as tables.
 *
 * Unlike counters, a section is not read by every later release: LLVM 15 to 18 read only version 0,
 * and LLVM 20 dropped versions 0 and 1.
 */
#ifndef PK_MEMPROF_VERSIONS_H
#define PK_MEMPROF_VERSIONS_H

#include "memprof/fields.h"

enum {
    PK_OLDEST_RAW_HEAP = 1,
    PK_NEWEST_RAW_HEAP = 5,
    PK_USUAL_INDEXED_HEAP = 3,
    PK_NEWEST_INDEXED_HEAP = 4,
    PK_OLDEST_HEAP_RELEASE = 15,
};

struct pk_raw_heap_format {
    uint8_t first_release; /* of LLVM, to merge it */
    uint8_t end_of_fields;
    uint8_t bucket_nbytes; /* in a histogram */
    bool has_build_ids;
};

/* Where a section keeps the frames of a stack. */
enum pk_stack_storage { PK_STACKS_IN_RECORDS, PK_STACKS_IN_TABLE, PK_STACKS_IN_ARRAY };

struct pk_heap_format {
    uint8_t version;
    uint8_t first_release, last_release; /* of LLVM, to read it; the last is 0 if all later do */
    enum pk_stack_storage stacks;
    bool states_version;
    bool has_extras; /* a summary, the callees of call sites, and data accesses */
};

struct pk_heap_release {
    uint8_t first;   /* the row holds from this LLVM release until the next row */
    uint8_t version; /* of the section to write, unless the inputs need the newest */
    /*
     * Before 19, a reader steps over an allocation by the size of all the fields that it knows,
     * whatever the schema says, so a section must have exactly those. 0 if any schema will do.
     */
    uint32_t fixed_schema;
    uint32_t needed_fields; /* without these, a compiler that reads the file misjudges it */
};

/* Whom a section is written for. */
struct pk_heap_target {
    unsigned release;                    /* of LLVM; 0 for 19 or later */
    const struct pk_heap_format *format; /* NULL to choose */
};

/* Each is NULL for a version that profkit does not know. */
const struct pk_raw_heap_format *pk_raw_heap_format(uint64_t version);
const struct pk_heap_format *pk_heap_format(uint64_t version);

/* 0, or a release from before heap profiles, gives the newest row. */
const struct pk_heap_release *pk_heap_release(unsigned major);

#endif
