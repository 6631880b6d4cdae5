/*
 * object.h - a binary of any format: its segments, sections, symbols and build id.
 *
 * Callers ask for a section by its role, since each format has its own name for it. Opening a
 * binary (format/open.h) reads only its headers. Symbols are read, and sections are decompressed,
 * when a caller asks for them.
 */
#ifndef PK_OBJECT_OBJECT_H
#define PK_OBJECT_OBJECT_H

#include "base/arena.h"
#include "base/vec.h"
#include "io/cursor.h"

/* Far above what compilers make. It bounds recursion over inlined calls. */
enum { PK_MAX_INLINE_DEPTH = 2000 };

enum pk_architecture { PK_ARCH_OTHER, PK_ARCH_X86_64, PK_ARCH_AARCH64 };

enum pk_section_role {
    PK_ROLE_NONE,
    PK_ROLE_STUBS, /* the code through which calls reach other binaries */
    PK_ROLE_SYMBOLS,
    PK_ROLE_SYMBOL_NAMES,

    /* What an instrumented program writes to its raw profile: */
    PK_ROLE_COUNTERS,
    PK_ROLE_BITMAP,
    PK_ROLE_RECORDS,
    /* What -profile-correlate=binary keeps in the binary instead: */
    PK_ROLE_CORRELATION_RECORDS,
    PK_ROLE_CORRELATION_NAMES,

    /* What a coverage report is made from (coverage/mapping/): */
    PK_ROLE_NAMES,
    PK_ROLE_COVERAGE_UNITS,
    PK_ROLE_COVERAGE_RECORDS,

    PK_ROLE_PROBES,
    PK_ROLE_PROBE_DESCRIPTORS,

    PK_ROLE_DEBUG_INFO,
    PK_ROLE_DEBUG_ABBREV,
    PK_ROLE_DEBUG_STR,
    PK_ROLE_DEBUG_STR_OFFSETS,
    PK_ROLE_DEBUG_RNGLISTS,
    PK_ROLE_DEBUG_LINE_STR,
    PK_ROLE_DEBUG_ADDR,
    PK_ROLE_DEBUG_RANGES,
    PK_ROLE_DEBUG_LINE,
    /* Split DWARF, in a .dwo file or a .dwp package: */
    PK_ROLE_DWO_INFO,
    PK_ROLE_DWO_ABBREV,
    PK_ROLE_DWO_STR,
    PK_ROLE_DWO_STR_OFFSETS,
    PK_ROLE_DWO_RNGLISTS,
    PK_ROLE_DWP_INDEX,
    /* Links to debug information in other files (dwarf/debug_link.h): */
    PK_ROLE_DEBUG_LINK,
    PK_ROLE_SUPPLEMENT_LINK,
    PK_ROLE_GNU_SUPPLEMENT_LINK,
    PK_NROLES,
};

struct pk_address_range {
    uint64_t start, end;
};

typedef PK_VEC(struct pk_address_range) pk_address_ranges;

struct pk_segment {
    uint64_t address, offset, nbytes; /* of its part in the file */
    bool is_executable;
};

struct pk_object_section {
    const char *name; /* for messages */
    uint64_t address, offset, nbytes;
    enum pk_section_role role;
    bool is_loaded, is_code, is_compressed;
    bool has_contents; /* false for zeroed memory, and for what a separate debug file leaves out */
};

enum pk_symbol_kind {
    PK_SYMBOL_OTHER,
    PK_SYMBOL_FUNCTION,
    PK_SYMBOL_VARIABLE,
    PK_SYMBOL_DATA_IN_CODE, /* marks where data starts among instructions */
};

enum pk_symbol_binding { PK_BINDING_LOCAL, PK_BINDING_GLOBAL, PK_BINDING_WEAK };

struct pk_symbol {
    const char *name;
    uint64_t address, nbytes;
    const struct pk_object_section *section;
    enum pk_symbol_kind kind;
    enum pk_symbol_binding binding;
};

struct pk_object {
    struct pk_file file;
    const struct pk_object_format *format;
    bool is_64, big_endian;
    bool has_fixed_address; /* it is a program that is not position-independent */
    enum pk_architecture architecture;
    uint32_t machine;                   /* the format's own number for that, for messages */
    PK_VEC(struct pk_segment) segments; /* those that are loaded */
    PK_VEC(struct pk_object_section) sections;
    PK_VEC(struct pk_symbol) symbols; /* empty until pk_object_read_symbols() */
    struct pk_text build_id;          /* its bytes; empty if there is none */
    struct pk_arena arena;
};

/* What a reader in format/ provides. */
struct pk_object_format {
    const char *name;
    /* By the first PK_OBJECT_MAGIC_NBYTES of a file. */
    bool (*recognizes)(const uint8_t *start);
    const char *const *section_names; /* by role; NULL where the format has no name for one */

    /* Whether the runtime starts and ends its sections with a byte of its own, to find them by. */
    bool has_markers;

    /* Fills in all but the symbols, and checks that each section's contents lie in the file. */
    struct pk_error *(*read_headers)(struct pk_object *object);
    /* NULL in a format of which only sections are read. */
    struct pk_error *(*read_symbols)(struct pk_object *object);
    /* Replaces the stored contents of a compressed section with what they expand to. */
    struct pk_error *(*decompress)(const struct pk_object *object,
                                   const struct pk_object_section *section,
                                   struct pk_file *contents, struct pk_arena *arena);
};

void pk_object_close(struct pk_object *object);

/* The first section of that role that has contents, or NULL. */
const struct pk_object_section *pk_find_section(const struct pk_object *object,
                                                enum pk_section_role role);

/* The same, but the section need not have contents, so only its address and size are of use. */
const struct pk_object_section *pk_find_section_header(const struct pk_object *object,
                                                       enum pk_section_role role);

/* What the binary's format calls a section of that role, for messages. */
static inline const char *pk_role_name(const struct pk_object *object, enum pk_section_role role)
{
    return object->format->section_names[role];
}

/*
 * The bytes of a section, decompressed, as a file that errors call "PATH(SECTION)". They live as
 * long as the object, and are empty if section is NULL.
 */
struct pk_error *pk_section_contents(struct pk_object *object,
                                     const struct pk_object_section *section,
                                     struct pk_file *contents);

/* The same, but they live in arena, so threads may share the object. */
struct pk_error *pk_section_contents_in(const struct pk_object *object,
                                        const struct pk_object_section *section,
                                        struct pk_file *contents, struct pk_arena *arena);

/* Those of the first section of that role. */
static inline struct pk_error *pk_role_contents(struct pk_object *object, enum pk_section_role role,
                                                struct pk_file *contents)
{
    return pk_section_contents(object, pk_find_section(object, role), contents);
}

struct pk_wanted_section {
    enum pk_section_role role;
    struct pk_file *contents;
};

/* The same for several roles at once. Threads take them in order, so list the largest first. */
struct pk_error *pk_load_sections(struct pk_object *object, const struct pk_wanted_section *wanted,
                                  size_t count, unsigned nthreads);

/* Reads the symbols that lie in a section. A stripped binary has none. */
struct pk_error *pk_object_read_symbols(struct pk_object *object);

/* Among the symbols that were read, the first of that name; or NULL. */
const struct pk_symbol *pk_find_symbol(const struct pk_object *object, const char *name);

static inline bool pk_same_build(struct pk_text a, struct pk_text b)
{
    return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

struct pk_build_id_text {
    char digits[65];
};

/* In hexadecimal, for messages; of its first 32 bytes. */
struct pk_build_id_text pk_build_id_text(struct pk_text id);

#endif
