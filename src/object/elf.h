/* elf.h - the segments, sections, symbols and build id of an ELF file, in either size and order. */
#ifndef PK_OBJECT_ELF_H
#define PK_OBJECT_ELF_H

#include "base/arena.h"
#include "base/vec.h"
#include "io/cursor.h"
#include "object/fetch.h"

#define PK_SAY_NOT_AN_OBJECT "The file was not recognized as a valid object file"

struct pk_segment {
    uint64_t address, offset, nbytes; /* of its part in the file */
    bool is_executable;
};

struct pk_section {
    const char *name;
    uint64_t flags, address, offset, nbytes;
    uint32_t type, link;
    bool is_zdebug; /* the file calls it .zdebug_*, as GNU tools once marked compression */
};

struct pk_symbol {
    const char *name;
    uint64_t address, nbytes;
    const struct pk_section *section;
    uint8_t type;
};

struct pk_elf {
    struct pk_file file;
    bool is_64, big_endian;
    uint16_t type, machine;
    PK_VEC(struct pk_segment) segments; /* those that are loaded */
    PK_VEC(struct pk_section) sections;
    PK_VEC(struct pk_symbol) symbols;     /* those of .symtab that lie in a section */
    struct pk_text build_id;              /* its bytes; empty if there is none */
    const struct pk_fetch_places *places; /* of the files that it links to; NULL for the system's */
    struct pk_arena arena;
};

/* It must be closed even if this fails. Path is borrowed. */
struct pk_error *pk_elf_open(struct pk_elf *elf, const char *path);
void pk_elf_close(struct pk_elf *elf);

/* The first section of that name that has contents, or NULL. */
const struct pk_section *pk_elf_section(const struct pk_elf *elf, const char *name);

/*
 * The bytes of a section, decompressed, as a file that errors call "PATH(SECTION)". They live as
 * long as elf, and are empty if section is NULL.
 */
struct pk_error *pk_elf_contents(struct pk_elf *elf, const struct pk_section *section,
                                 struct pk_file *contents);

static inline bool pk_same_build(struct pk_text a, struct pk_text b)
{
    return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

struct pk_build_id_text {
    char digits[65];
};

/* In hexadecimal, for messages; of its first 32 bytes. */
struct pk_build_id_text pk_build_id_text(struct pk_text id);

/* The first symbol of that name, or NULL. */
const struct pk_symbol *pk_elf_symbol(const struct pk_elf *elf, const char *name);

#endif
