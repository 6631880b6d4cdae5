/* line_table.h - which source line each stretch of a unit's code came from. */
#ifndef PK_OBJECT_DWARF_LINE_TABLE_H
#define PK_OBJECT_DWARF_LINE_TABLE_H

#include "object/dwarf/dwarf.h"

struct pk_line_row {
    uint64_t start, end; /* addresses; never equal */
    uint32_t line, discriminator;
    uint32_t column, file; /* see source_files.h */
    uint32_t opening_line; /* of the first row at start, where GCC writes several */
};

/* Leaves out code that starts below lowest_address, where linkers put what they discard. */
struct pk_error *pk_visit_lines(const struct pk_unit *unit, uint64_t lowest_address,
                                void (*visit)(void *context, const struct pk_line_row *row),
                                void *context);

#endif
