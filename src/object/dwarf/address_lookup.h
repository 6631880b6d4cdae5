/*
 * address_lookup.h - where in the source a few addresses lie, through the calls inlined there.
 *
 * Opening indexes only the functions. A search reads the lines of just the units that it touches,
 * and the entries of just the functions.
 */
#ifndef PK_OBJECT_DWARF_ADDRESS_LOOKUP_H
#define PK_OBJECT_DWARF_ADDRESS_LOOKUP_H

#include "base/sort.h"
#include "object/dwarf/dwarf.h"

/* A function, or a call inlined into another scope. */
struct pk_inline_scope {
    const struct pk_inline_scope *caller; /* or NULL */
    const char *name;                     /* or NULL */
    uint32_t first_line, call_line, call_column;
};

struct pk_address_info {
    uint64_t address;
    const struct pk_inline_scope *scope; /* the innermost; NULL if DWARF knows of none */
    const char *file;                    /* or NULL */
    uint32_t line, column;
};

struct pk_address_lookup {
    struct pk_dwarf dwarf;
    uint64_t lowest_address;
    PK_VEC(struct pk_keyed) ranges; /* of functions, by their start */
    struct pk_unit_lookup *units;   /* one for each of the DWARF's */
    struct pk_arena *arenas;        /* one for each thread, for the scopes of the last search */
};

/* It must be closed, before object, even if this fails. */
struct pk_error *pk_address_lookup_open(struct pk_address_lookup *finder, struct pk_object *object,
                                        unsigned nthreads);
void pk_address_lookup_close(struct pk_address_lookup *finder);

/* Fills in places that are zero but for their addresses. Their scopes last until the next call. */
struct pk_error *pk_look_up_addresses(struct pk_address_lookup *finder,
                                      struct pk_address_info *places, size_t count);

#endif
