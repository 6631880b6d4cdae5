/*
 * gcc_names.h - the names under which GCC looks up its functions.
 *
 * It asks for a function's symbol, less the suffixes of clones. Its DWARF has that name only for
 * functions with external linkage, so the others take it from the symbol table.
 */
#ifndef PK_GEN_BINARY_GCC_NAMES_H
#define PK_GEN_BINARY_GCC_NAMES_H

#include "gen/binary/binary.h"

/* 0 if GCC did not compile the unit. */
unsigned pk_gcc_release_of(const struct pk_unit *unit);
bool pk_is_gcc_cxx(const struct pk_unit *unit);
bool pk_is_gcc_lto(const struct pk_unit *unit);

/* The one version of its format that a release reads. The release may be 0. */
uint32_t pk_gcc_version_for(unsigned release);

/* A range of a function as DWARF has it. Those of one entry follow each other. */
struct pk_found_range {
    struct pk_name *name;
    struct pk_address_range range;
    size_t entry_offset;
    uint64_t origin;
    const struct pk_unit *file_unit;
    uint32_t file, first_line;
    bool has_linkage_name, is_external;

    /* What naming adds; see pk_binary_function and pk_code_range: */
    struct pk_name *source_file, *plain_name;
    bool opens_body, is_part;
};

typedef PK_VEC(struct pk_found_range) pk_found_ranges;

/* Zeroed at first, but for binary. */
struct pk_gcc_naming {
    struct pk_binary *binary;
    PK_VEC(struct pk_keyed) symbols; /* of functions, by address */
    bool has_listed;
    struct pk_map files;  /* by unit: its pk_source_files */
    struct pk_map owners; /* by name: the source file of the first function that has it */
    struct pk_map shared; /* the names that functions of several files have */
};

/* Call it for each unit, and then pk_rename_namesakes() for each. */
struct pk_error *pk_name_for_gcc(struct pk_gcc_naming *naming, const struct pk_unit *unit,
                                 pk_found_ranges *found);

/* Renames the static functions that share a name (sample/statics.h). False if memory runs out. */
PK_MUST_USE bool pk_rename_namesakes(struct pk_gcc_naming *naming, pk_found_ranges *found);

void pk_gcc_naming_free(struct pk_gcc_naming *naming);

#endif
