/* declarations.h - where a unit's functions were declared, and whether it says so at all. */
#ifndef PK_OBJECT_DWARF_DECLARATIONS_H
#define PK_OBJECT_DWARF_DECLARATIONS_H

#include "object/dwarf/entries.h"

/* Visits the name that each function has in the source. */
struct pk_error *pk_visit_declarations(const struct pk_unit *unit,
                                       void (*visit)(void *context, const char *name),
                                       void *context);

/* Sets *line to where the class or lambda at offset starts, or to 0 if the entry is neither. */
struct pk_error *pk_find_class_line(const struct pk_unit *unit, size_t offset, uint32_t *line);

/*
 * If clang or rustc gave the unit only line tables, and so no function its first line or linkage
 * name, sets code to the unit's addresses.
 */
struct pk_error *pk_find_lineless_code(const struct pk_unit *unit, pk_address_ranges *code);

#endif
