/*
 * dwarf.h - the compilation units of a binary's debug information, DWARF 2 to 6.
 *
 * Opening reads only each unit's header and first entry. All else is read on demand and changes
 * nothing, so threads may share the result. libdw would do, but Debian 12's cannot read .dwp files,
 * zstd, or the discriminators that pseudo probes and flow-sensitive profiles need.
 */
#ifndef PK_OBJECT_DWARF_DWARF_H
#define PK_OBJECT_DWARF_DWARF_H

#include "object/fetch.h"
#include "object/object.h"

#define PK_SAY_BAD_DWARF "invalid debug information"

/* Version 6 is a draft. As clang 22 writes it, it has the layout of 5 and a few more attributes. */
enum { PK_NEWEST_DWARF = 6 };

struct pk_dwarf_sections {
    struct pk_file info, abbrev, str, str_offsets, rnglists; /* a split unit has its own */
    struct pk_file line_str, addr, ranges, line;
    bool big_endian;
};

#define PK_NO_LINE_TABLE UINT64_MAX

struct pk_unit {
    const struct pk_dwarf_sections *sections;
    const struct pk_dwarf *dwarf;   /* for references to other units; NULL in a split unit */
    size_t start, first_entry, end; /* offsets in .debug_info */
    uint16_t version;
    uint8_t address_nbytes, offset_nbytes;
    bool has_code; /* it is not a unit of types */
    uint64_t abbreviations_offset;
    struct pk_abbreviation *abbreviations; /* by rising code */
    size_t nabbreviations;

    /* From its first entry: */
    uint64_t base_address, str_offsets_base, addr_base, rnglists_base, line_table;
    uint64_t ranges_base; /* of the split unit, in DWARF 4 */
    uint64_t dwo_id;
    const char *producer, *directory;
    const char *dwo_name; /* not NULL in a skeleton whose split unit was not found */
};

struct pk_dwarf {
    struct pk_dwarf_sections sections;
    PK_VEC(struct pk_unit) own_units;     /* those in the file itself, by offset */
    PK_VEC(const struct pk_unit *) units; /* less types; a split unit stands in for its skeleton */
    struct pk_dwarf *supplement; /* what dwz -m moved to a file that binaries share, or NULL */
    PK_VEC(struct pk_object *) other_files;
    struct pk_spinlock lock; /* of that list */
    struct pk_arena *arenas; /* one for each thread */
    unsigned nthreads;
};

struct pk_dwarf_options {
    const char *dwp_path;                 /* NULL for the package beside the binary, if any */
    const struct pk_fetch_places *places; /* of a supplementary file; NULL for the system's */
    unsigned nthreads;
};

/*
 * A stripped file's information comes from its debug file, if that is found. A supplementary file
 * must be found (debug_link.h). Split units come from a package, or else from their .dwo files. It
 * must be closed, before the object, even if this fails.
 */
struct pk_error *pk_dwarf_open(struct pk_dwarf *dwarf, struct pk_object *object,
                               struct pk_dwarf_options options);
void pk_dwarf_close(struct pk_dwarf *dwarf);

/* The rest is for the readers in this folder. */

struct pk_error *pk_offset_error(const struct pk_file *section, uint64_t offset);

static inline struct pk_cursor pk_dwarf_cursor(const struct pk_dwarf_sections *sections,
                                               const struct pk_file *section, uint64_t offset)
{
    bool is_inside = offset <= section->size;
    return (struct pk_cursor){.file = section,
                              .pos = is_inside ? (size_t)offset : 0,
                              .end = section->size,
                              .big_endian = sections->big_endian,
                              .malformed = PK_SAY_BAD_DWARF,
                              .truncated = PK_SAY_BAD_DWARF,
                              .err = is_inside ? NULL : pk_offset_error(section, offset)};
}

/* Reads the length that opens a unit or a table, and enters it. Returns the outer end. */
size_t pk_dwarf_enter(struct pk_cursor *c, uint8_t *offset_nbytes);

/* Reads the header of the unit at the cursor, and moves to the next. */
struct pk_unit pk_read_unit_header(struct pk_cursor *c, const struct pk_dwarf_sections *sections);

/* The unit must have its abbreviations, and if it is split, its skeleton's bases. */
struct pk_error *pk_read_first_entry(struct pk_unit *unit);

/* Opens a file that is closed with dwarf. Path is borrowed, and arena is one of dwarf's. */
struct pk_error *pk_dwarf_open_other(struct pk_dwarf *dwarf, const char *path,
                                     struct pk_object **object, struct pk_arena *arena);

struct pk_error *pk_load_split_units(struct pk_dwarf *dwarf, const struct pk_object *object,
                                     const char *dwp_path);

/* Gives partial units their producers, and lists those of the supplementary file that are used. */
struct pk_error *pk_import_partial_units(struct pk_dwarf *dwarf);

#endif
