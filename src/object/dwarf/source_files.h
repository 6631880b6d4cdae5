/* source_files.h - the files that a unit's entries and lines refer to by number. */
#ifndef PK_OBJECT_DWARF_SOURCE_FILES_H
#define PK_OBJECT_DWARF_SOURCE_FILES_H

#include "object/dwarf/dwarf.h"

struct pk_source_file {
    const char *name;      /* NULL for a number that names no file */
    const char *directory; /* NULL if the name is absolute, or counts from where the compiler ran */
};

typedef PK_VEC(struct pk_source_file) pk_source_files;

/* Replaces files with the unit's, indexed by number. Their text lives as long as the binary. */
struct pk_error *pk_read_source_files(const struct pk_unit *unit, pk_source_files *files);

#endif
