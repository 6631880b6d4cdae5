#include "object/dwarf/declarations.h"

#include <dwarf.h>

#include "object/dwarf/subprograms.h"

struct walk {
    struct pk_cursor c;
    const struct pk_unit *unit;
    PK_VEC(struct pk_declaration) waiting; /* for the end of the list that they are in */
    pk_declaration_visitor *visit;
    void *context;
};

static bool is_class(uint64_t tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static uint32_t read_line_and_name(struct walk *w, const struct pk_abbreviation *abbreviation,
                                   const char **name)
{
    struct pk_entry entry;
    pk_read_attributes(&w->c, w->unit, abbreviation, &entry);
    if (w->c.err)
        return 0;
    *name = pk_string_of(&w->c, w->unit, &entry, PK_AT_NAME);
    return (uint32_t)pk_number_or(&entry, PK_AT_DECL_LINE, 0);
}

/*
 * Walks a list of entries with all below them. DWARF gives the class of a lambda the line where its
 * captures end, so the line of its first capture is nearer to the start. That may come after the
 * functions, so they wait for the end of the list.
 */
static void walk_list(struct walk *w, size_t nesting, uint32_t class_line, bool is_unnamed_class)
{
    if (nesting > PK_MAX_INLINE_DEPTH)
        pk_cursor_fail(&w->c, PK_ERR_UNSUPPORTED, PK_SAY_BAD_DWARF, w->c.pos,
                       "entries nest deeper than the limit of %d", PK_MAX_INLINE_DEPTH);
    size_t first = w->waiting.count;
    while (pk_cursor_has_more(&w->c)) {
        size_t offset = w->c.pos;
        const struct pk_abbreviation *abbreviation = pk_start_entry(&w->c, w->unit);
        if (!abbreviation)
            break;
        uint64_t tag = abbreviation->tag;
        bool is_capture = is_unnamed_class && tag == DW_TAG_member;
        uint32_t line = 0;
        const char *name = NULL;
        if (is_capture || is_class(tag) || tag == DW_TAG_subprogram)
            line = read_line_and_name(w, abbreviation, &name);
        else
            pk_read_attributes(&w->c, w->unit, abbreviation, NULL);
        if (is_capture && line)
            class_line = PK_MIN(class_line, line);
        if (name && tag == DW_TAG_subprogram) {
            struct pk_declaration found = {
                .key = pk_entry_key(w->unit, offset), .name = name, .has_line = line};
            pk_cursor_allocated(&w->c, PK_VEC_PUSH(&w->waiting, found));
        }
        if (abbreviation->has_children)
            walk_list(w, nesting + 1, is_class(tag) ? line : 0, is_class(tag) && !name);
    }
    for (size_t i = first; i < w->waiting.count && !w->c.err; i++) {
        w->waiting.items[i].class_line = class_line;
        pk_cursor_allocated(&w->c, w->visit(w->context, &w->waiting.items[i]));
    }
    w->waiting.count = first;
}

struct pk_error *pk_visit_declarations(const struct pk_unit *unit, pk_declaration_visitor *visit,
                                       void *context)
{
    struct walk w = {.c = pk_unit_cursor(unit, unit->first_entry),
                     .unit = unit,
                     .visit = visit,
                     .context = context};
    walk_list(&w, 0, 0, false);
    free(w.waiting.items);
    return w.c.err;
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
