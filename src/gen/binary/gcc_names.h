/*
 * gcc_names.h - the names under which GCC looks up its functions.
 *
 * It asks for a function's symbol, less the suffixes of clones. Its DWARF has that name only for
 * functions with external linkage, so the others take it from the symbol table.
 */
#ifndef PK_GEN_BINARY_GCC_NAMES_H
#define PK_GEN_BINARY_GCC_NAMES_H

#include "gen/binary/binary.h"
#include "object/dwarf/subprograms.h"

/* 0 if GCC did not compile the unit. */
unsigned pk_gcc_release_of(const struct pk_unit *unit);
bool pk_is_gcc_cxx(const struct pk_unit *unit);
bool pk_is_gcc_lto(const struct pk_unit *unit);

/* The one version of its format that a release reads. The release may be 0. */
uint32_t pk_gcc_version_for(unsigned release);

/* A range as DWARF has it, whose function is not settled yet. */
struct pk_found_range {
    struct pk_code_range range;
    struct pk_name *name;
    const struct pk_unit *file_unit;
    uint32_t file;
    bool has_linkage_name, is_external;
    /* Naming adds these: */
    bool is_named_by_symbol;
    const struct pk_found_range *decider;     /* the range of its function that has the name */
    struct pk_name *source_file, *plain_name; /* see pk_binary_function */
};

/* One thread's search of one unit. */
struct pk_unit_search {
    const struct pk_binary *binary;
    const struct pk_unit *unit;
    struct pk_namer *namer;
    PK_VEC(struct pk_found_range) found; /* those of one entry follow each other */
    pk_address_ranges lineless;          /* its code, if it has only line tables */
    pk_parent_list made_up;              /* functions that GCC gave no line */
};

/* Renames what was found in GCC's units. There is a search for each unit of the binary. */
struct pk_error *pk_name_for_gcc(struct pk_binary *binary, struct pk_unit_search *searches);

#endif
