#include "object/dwarf/declarations.h"

#include <dwarf.h>

#include "object/dwarf/subprograms.h"

struct pk_error *pk_visit_declarations(const struct pk_unit *unit,
                                       void (*visit)(void *context, const char *name),
                                       void *context)
{
    struct pk_cursor c = pk_unit_cursor(unit, unit->first_entry);
    struct pk_entry_search search;
    pk_start_search(&search, unit, PK_FUNCTION_WITH_NAME);
    for (const struct pk_abbreviation *found; (found = pk_find_entry(&c, unit, &search));) {
        struct pk_entry entry;
        pk_read_attributes(&c, unit, found, &entry);
        const char *name = c.err ? NULL : pk_string_of(&c, unit, &entry, PK_AT_NAME);
        if (name)
            visit(context, name);
    }
    return c.err;
}

static bool is_class(uint64_t tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/*
 * DWARF gives the class of a lambda the line where its captures end, so the line of its first
 * capture is nearer to the start.
 */
struct pk_error *pk_find_class_line(const struct pk_unit *unit, size_t offset, uint32_t *line)
{
    *line = 0;
    struct pk_cursor c = pk_unit_cursor(unit, offset);
    struct pk_entry entry;
    if (!pk_read_entry(&c, unit, &entry) || !is_class(entry.abbreviation->tag))
        return c.err;
    *line = (uint32_t)pk_number_or(&entry, PK_AT_DECL_LINE, 0);
    if (pk_has(&entry, PK_AT_NAME))
        return NULL;
    for (size_t depth = entry.abbreviation->has_children; depth && pk_cursor_has_more(&c);) {
        if (!pk_read_entry(&c, unit, &entry)) {
            depth--;
            continue;
        }
        uint32_t own_line = (uint32_t)pk_number_or(&entry, PK_AT_DECL_LINE, 0);
        if (depth == 1 && entry.abbreviation->tag == DW_TAG_member && own_line)
            *line = PK_MIN(*line, own_line);
        depth += entry.abbreviation->has_children;
    }
    return c.err;
}

/*
 * Whether a unit has more than line tables. Types and variables show that it has. Otherwise only a
 * function with code can tell, since with LTO, units share their abbreviations and inline each
 * other's functions.
 */
static bool declares_lines(struct pk_cursor *c, const struct pk_unit *unit)
{
    while (pk_cursor_has_more(c)) {
        const struct pk_abbreviation *abbreviation = pk_start_entry(c, unit);
        if (!abbreviation)
            continue;
        if (abbreviation->tag == DW_TAG_base_type || abbreviation->tag == DW_TAG_variable)
            return true;
        if (abbreviation->tag != DW_TAG_subprogram || !pk_covers_code(abbreviation)) {
            pk_read_attributes(c, unit, abbreviation, NULL);
            continue;
        }
        struct pk_entry entry;
        struct pk_subprogram function = {0};
        pk_read_attributes(c, unit, abbreviation, &entry);
        if (!c->err)
            pk_identify(c, unit, &entry, &function);
        if (function.first_line || function.has_linkage_name)
            return true;
    }
    return false;
}

static bool is_assembly(const char *path)
{
    const char *extension = path ? strrchr(path, '.') : NULL;
    return extension && (strcmp(extension, ".s") == 0 || strcmp(extension, ".S") == 0);
}

struct pk_error *pk_find_lineless_code(const struct pk_unit *unit, pk_address_ranges *code)
{
    /* That of rustc starts with "clang LLVM". */
    if (!unit->producer || !strstr(unit->producer, "clang") || unit->dwo_name)
        return NULL;
    struct pk_cursor c = pk_unit_cursor(unit, unit->first_entry);
    struct pk_entry entry;
    if (pk_read_entry(&c, unit, &entry) && !declares_lines(&c, unit) &&
        !is_assembly(pk_string_of(&c, unit, &entry, PK_AT_NAME)))
        pk_ranges_of(&c, unit, &entry, code);
    return c.err;
}
