/*
 * counter_variables.h - what DWARF says of each function's profile counters.
 *
 * With -profile-correlate=debug-info, clang describes them as a static variable of the function,
 * annotated with what a raw file's record would hold.
 */
#ifndef PK_OBJECT_DWARF_COUNTER_VARIABLES_H
#define PK_OBJECT_DWARF_COUNTER_VARIABLES_H

#include "object/dwarf/source_files.h"

struct pk_optional {
    uint64_t value;
    bool is_known;
};

struct pk_counter_variable {
    const char *profile_name; /* or NULL */
    struct pk_optional hash, ncounters, address;
    bool has_code; /* false for a function that was only inlined, or was removed */
    /* Only if sources were asked for; NULL or 0 where unknown: */
    const char *linkage_name;
    struct pk_source_file file;
    uint32_t line;
};

typedef PK_VEC(struct pk_counter_variable) pk_counter_variables;

/* Appends those of every unit, in order. Their text lives as long as dwarf. */
struct pk_error *pk_read_counter_variables(const struct pk_dwarf *dwarf, bool wants_sources,
                                           pk_counter_variables *variables);

#endif
