/*
 * versions.h - the versions of the file formats, as tables.
 *
 * Readers and writers look up a row once and test its columns, never the version number.
 */
#ifndef PK_INSTR_VERSIONS_H
#define PK_INSTR_VERSIONS_H

#include "input/identify.h"

/* A file's version word holds these from bit PK_FLAG_SHIFT up, above the version number. */
enum pk_flag {
    PK_FLAG_LOOP_ENTRIES = 1 << 0,
    PK_FLAG_IR = 1 << 1,
    PK_FLAG_CONTEXT_SENSITIVE = 1 << 2,
    PK_FLAG_ENTRY_FIRST = 1 << 3,
    PK_FLAG_DEBUG_INFO = 1 << 4,
    PK_FLAG_SINGLE_BYTE = 1 << 5,
    PK_FLAG_ENTRY_ONLY = 1 << 6,
    PK_FLAG_MEMPROF = 1 << 7,
    PK_FLAG_TEMPORAL = 1 << 8,
};

enum { PK_FLAG_SHIFT = 55, PK_NFLAG_SETS = 1 << 9 };

/* A base is an address, or a distance, from which the pointers into that section count. */
enum pk_raw_field {
    PK_RAW_END_OF_HEADER,
    PK_RAW_BINARY_IDS_NBYTES,
    PK_RAW_NRECORDS,
    PK_RAW_RECORDS_PADDING,
    PK_RAW_NCOUNTERS,
    PK_RAW_COUNTERS_PADDING,
    PK_RAW_BITMAP_NBYTES,
    PK_RAW_BITMAP_PADDING,
    PK_RAW_NUNIFORM,
    PK_RAW_UNIFORM_PADDING,
    PK_RAW_NAMES_NBYTES,
    PK_RAW_NVTABLES,
    PK_RAW_VTABLE_NAMES_NBYTES,
    PK_RAW_COUNTERS_BASE,
    PK_RAW_BITMAP_BASE,
    PK_RAW_UNIFORM_BASE,
    PK_RAW_NAMES_BASE,
    PK_RAW_LAST_VALUE_KIND,
    PK_RAW_NFIELDS,
};

struct pk_raw_format {
    uint8_t version;
    uint8_t header[PK_RAW_NFIELDS]; /* the words after magic and version, as enum pk_raw_field */
    uint8_t nvalue_kinds;
    bool pads_binary_ids;
    bool has_relative_pointers; /* counted from the record, and so the same in every run */
    bool has_bitmaps;
    bool has_uniform_counters;
    uint8_t indexed_version; /* the newest that every writer of this version reads */
};

enum pk_bitmap_storage { PK_NO_BITMAPS, PK_BITMAP_WORD_PER_BYTE, PK_BITMAP_PACKED };

struct pk_indexed_format {
    uint8_t version;
    uint8_t nvalue_kinds;
    bool has_counter_count; /* and so several records for a name */
    bool has_summary;
    bool has_memprof;
    bool has_binary_ids;
    bool has_traces;
    bool has_vtable_names;
    bool has_uniformity;
    enum pk_bitmap_storage bitmaps;
};

/* Indexed versions at which the same bytes take on another meaning. */
enum {
    PK_INDEXED_HASH_V1 = 4,
    PK_INDEXED_HASH_V2 = 5,
    PK_INDEXED_LOGICAL_COUNTERS = 7, /* front-end profiles count the right side of && and || */
    PK_INDEXED_HEAP_OF_15 = 8,       /* the MemProf section has LLVM 15's fields */
    PK_INDEXED_HEAP_OF_16 = 9,       /* it has those of LLVM 16 to 18 */
    PK_INDEXED_TRACES = 10,
    PK_INDEXED_OLD_BIT_ORDER = 11, /* of MC/DC bitmaps: clang 18's */
    PK_RAW_OLD_BIT_ORDER = 9,
    PK_INDEXED_NEW_BIT_ORDER = 12,
    PK_INDEXED_LAST_HASH_V3 = 12,
    PK_INDEXED_HEAP_OF_19 = 12, /* it may have any fields, and a version after 0 */
    PK_INDEXED_HASH_V4 = 13,
};

enum {
    PK_OLDEST_RAW = 4,
    PK_NEWEST_RAW = 11,
    PK_OLDEST_INDEXED = 1,
    PK_NEWEST_INDEXED = 14,
    PK_OLDEST_RELEASE = 3,
    PK_ORACLE_RELEASE = 22,
    PK_NEWEST_RELEASE = 23,
};

struct pk_release {
    uint8_t first; /* the row holds from this LLVM release until the next row */
    uint8_t indexed_version;
    uint16_t known_flags;
};

/* Each is NULL for a number that profkit does not know. */
const struct pk_raw_format *pk_raw_format(uint64_t version);
const struct pk_indexed_format *pk_indexed_format(uint64_t version);
const struct pk_release *pk_release(uint64_t major);

/* The first release to read an indexed version that profkit knows. */
unsigned pk_first_release_to_read(unsigned version);

#endif
