/* sections.h - the table at the head of an extensible binary profile. */
#ifndef PK_SAMPLE_FORMAT_SECTIONS_H
#define PK_SAMPLE_FORMAT_SECTIONS_H

#include "base/vec.h"
#include "io/cursor.h"

enum pk_section_type {
    PK_SECTION_INVALID,
    PK_SECTION_SUMMARY,
    PK_SECTION_NAMES,
    PK_SECTION_SYMBOLS,
    PK_SECTION_OFFSETS, /* lets a compiler read only the functions that it needs */
    PK_SECTION_METADATA,
    PK_SECTION_CONTEXTS,
    PK_SECTION_PROFILES = 32,
};

/* For any section. */
enum { PK_SECTION_IS_COMPRESSED = 1 << 0, PK_SECTION_IS_FLAT = 1 << 1 };

/* For a section of one type. */
enum {
    PK_SUMMARY_IS_PARTIAL = 1 << 0,
    PK_SUMMARY_HAS_CONTEXTS = 1 << 1,
    PK_SUMMARY_IS_FLOW_SENSITIVE = 1 << 2,
    PK_SUMMARY_IS_PREINLINED = 1 << 4,
    PK_SUMMARY_HAS_VTABLES = 1 << 5,
};
enum {
    PK_NAMES_ARE_MD5S = 1 << 0,
    PK_NAMES_HAVE_FIXED_SIZE = 1 << 1,
    PK_NAMES_HAVE_UNIQUE_SUFFIXES = 1 << 2,
    PK_NAMES_ARE_TREES = 1 << 3,
};
enum { PK_SYMBOLS_ARE_MD5S = 1 << 0 };
enum { PK_METADATA_HAS_CHECKSUMS = 1 << 0, PK_METADATA_HAS_ATTRIBUTES = 1 << 1 };
enum { PK_OFFSETS_ARE_ORDERED = 1 << 0, PK_OFFSETS_FOLLOW_A_TREE = 1 << 1 };

enum { PK_SECTION_ENTRY_NBYTES = 32 };

struct pk_section {
    uint64_t type;
    uint32_t common_flags, own_flags;
    uint64_t offset, nbytes;
};

typedef PK_VEC(struct pk_section) pk_section_list;

/* In the order in which they must be read. Checks that each lies within the file. */
struct pk_error *pk_read_sections(const struct pk_file *file, pk_section_list *sections);

/* As LLVM lists it. */
const char *pk_section_name(uint64_t type);

#endif
