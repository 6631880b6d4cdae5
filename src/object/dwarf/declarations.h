/* declarations.h - where a unit's functions were declared, and whether it says so at all. */
#ifndef PK_OBJECT_DWARF_DECLARATIONS_H
#define PK_OBJECT_DWARF_DECLARATIONS_H

#include "object/dwarf/entries.h"

/* The one entry of a function that has its name in the source. */
struct pk_declaration {
    uint64_t key; /* see pk_entry_key() */
    const char *name;
    bool has_line;
    uint32_t class_line; /* where its class or lambda starts; or 0 */
};

/* False if memory runs out. */
typedef bool pk_declaration_visitor(void *context, const struct pk_declaration *declaration);

struct pk_error *pk_visit_declarations(const struct pk_unit *unit, pk_declaration_visitor *visit,
                                       void *context);

/*
 * If clang or rustc gave the unit only line tables, and so no function its first line or linkage
 * name, sets code to the unit's addresses.
 */
struct pk_error *pk_find_lineless_code(const struct pk_unit *unit, pk_address_ranges *code);

#endif
