/* readers.h - the formats of which only sections are read, and what their readers share. */
#ifndef PK_OBJECT_FORMAT_READERS_H
#define PK_OBJECT_FORMAT_READERS_H

#include "object/format/open.h"

extern const struct pk_object_format pk_macho_format, pk_coff_format, pk_wasm_format;

/* What "llvm-cov convert-for-testing" writes: the three sections of a binary, and no more. */
extern const struct pk_object_format pk_covmapping_format;

static inline struct pk_cursor pk_object_cursor(const struct pk_file *file)
{
    return pk_cursor_of(file, PK_SAY_NOT_AN_OBJECT, PK_SAY_NOT_AN_OBJECT);
}

/* The role of a section that has this name in the object's format, or none. */
enum pk_section_role pk_role_of_name(const struct pk_object *object, struct pk_text name);

/*
 * Adds a section, if it has a role. With an offset of 0 it has no contents. One that passes the end
 * of the file fails the cursor.
 */
void pk_add_section(struct pk_object *object, struct pk_cursor *c,
                    struct pk_object_section section);

/* A name in a field of fixed size, which it may fill. */
static inline struct pk_text pk_padded_name(const uint8_t *field, size_t nbytes)
{
    return (struct pk_text){(const char *)field, strnlen((const char *)field, nbytes)};
}

#endif
