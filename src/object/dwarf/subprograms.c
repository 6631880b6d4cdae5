#include "object/dwarf/subprograms.h"

#include <dwarf.h>

struct walk {
    struct pk_cursor c;
    const struct pk_unit *unit;
    pk_address_ranges ranges;
    pk_subprogram_visitor *visit;
    void *context;
    struct pk_callee_cache *cache;
};

const struct pk_unit *pk_go_to_origin(struct pk_cursor *c, const struct pk_unit *unit,
                                      struct pk_entry *entry, size_t *offset)
{
    enum pk_attribute_slot link = pk_has(entry, PK_AT_ORIGIN) ? PK_AT_ORIGIN : PK_AT_SPECIFICATION;
    unit = pk_has(entry, link) ? pk_follow(unit, entry->values[link], offset) : NULL;
    if (!unit)
        return NULL;
    struct pk_cursor there = pk_unit_cursor(unit, *offset);
    bool is_read = pk_read_entry(&there, unit, entry);
    pk_inherit_failure(c, &there);
    return is_read ? unit : NULL;
}

/*
 * An entry with code often has only a link to the entry that names it. Each fact comes from the
 * first entry along those links that has it.
 */
void pk_identify(struct pk_cursor *c, const struct pk_unit *unit, struct pk_entry *entry,
                 struct pk_subprogram *subprogram)
{
    const char *plain_name = NULL;
    bool has_line = false;
    size_t offset = subprogram->offset;
    for (int hop = 0; unit && hop < PK_MAX_HOPS; hop++) {
        subprogram->origin_unit = unit;
        subprogram->origin_offset = offset;
        subprogram->is_external |= pk_has(entry, PK_AT_EXTERNAL);
        if (!subprogram->file_unit && pk_has(entry, PK_AT_DECL_FILE)) {
            subprogram->file_unit = unit;
            subprogram->file = (uint32_t)entry->values[PK_AT_DECL_FILE].number;
        }
        if (!subprogram->name)
            subprogram->name = pk_string_of(c, unit, entry, PK_AT_LINKAGE_NAME);
        if (!subprogram->name && !plain_name)
            plain_name = pk_string_of(c, unit, entry, PK_AT_NAME);
        if (!has_line && pk_has(entry, PK_AT_DECL_LINE)) {
            subprogram->first_line = (uint32_t)entry->values[PK_AT_DECL_LINE].number;
            has_line = true;
        }
        unit = subprogram->name && has_line ? NULL : pk_go_to_origin(c, unit, entry, &offset);
    }
    subprogram->has_linkage_name = subprogram->name;
    if (!subprogram->name)
        subprogram->name = plain_name;
}

/* As pk_identify(). The cache serves if the entry leaves all that to the one that it refers to. */
static void identify(struct walk *w, struct pk_entry *entry, struct pk_subprogram *subprogram)
{
    const uint32_t own = 1U << PK_AT_NAME | 1U << PK_AT_LINKAGE_NAME | 1U << PK_AT_DECL_LINE |
                         1U << PK_AT_DECL_FILE | 1U << PK_AT_EXTERNAL;
    size_t offset;
    const struct pk_unit *unit = NULL;
    if (w->cache && pk_has(entry, PK_AT_ORIGIN) && !(entry->abbreviation->slots & own))
        unit = pk_follow(w->unit, entry->values[PK_AT_ORIGIN], &offset);
    if (!unit) {
        pk_identify(&w->c, w->unit, entry, subprogram);
        return;
    }
    uint64_t key = pk_entry_key(unit, offset);
    struct pk_cached_callee *slot = &w->cache->slots[pk_scramble(key) % PK_NCACHED_CALLEES];
    subprogram->memo = &slot->memo;
    if (slot->key == key) {
        subprogram->name = slot->name;
        subprogram->origin_unit = slot->origin_unit;
        subprogram->file_unit = slot->file_unit;
        subprogram->origin_offset = slot->origin_offset;
        subprogram->first_line = slot->first_line;
        subprogram->file = slot->file;
        subprogram->has_linkage_name = slot->has_linkage_name;
        subprogram->is_external = slot->is_external;
        return;
    }
    pk_identify(&w->c, w->unit, entry, subprogram);
    *slot = (struct pk_cached_callee){.key = key,
                                      .name = subprogram->name,
                                      .origin_unit = subprogram->origin_unit,
                                      .file_unit = subprogram->file_unit,
                                      .origin_offset = subprogram->origin_offset,
                                      .first_line = subprogram->first_line,
                                      .file = subprogram->file,
                                      .has_linkage_name = subprogram->has_linkage_name,
                                      .is_external = subprogram->is_external};
}

static void report(struct walk *w, const struct pk_abbreviation *abbreviation, size_t offset,
                   size_t depth)
{
    struct pk_entry entry;
    pk_read_attributes(&w->c, w->unit, abbreviation, &entry);
    pk_ranges_of(&w->c, w->unit, &entry, &w->ranges);
    struct pk_subprogram subprogram = {
        .offset = offset,
        .call_line = (uint32_t)pk_number_or(&entry, PK_AT_CALL_LINE, 0),
        .call_discriminator = (uint32_t)pk_number_or(&entry, PK_AT_DISCRIMINATOR, 0),
        .call_column = (uint32_t)pk_number_or(&entry, PK_AT_CALL_COLUMN, 0),
        .depth = depth,
        .ranges = w->ranges.items,
        .nranges = w->ranges.count,
    };
    identify(w, &entry, &subprogram);
    if (!w->c.err)
        pk_cursor_allocated(&w->c, w->visit(w->context, &subprogram));
}

struct pk_error *pk_search_functions(const struct pk_unit *unit, pk_subprogram_visitor *visit,
                                     void *context, pk_parent_list *lineless)
{
    struct walk w = {pk_unit_cursor(unit, unit->first_entry), unit, .visit = visit,
                     .context = context};
    struct pk_entry_search search;
    pk_start_search(&search, unit,
                    PK_FUNCTION_WITH_CODE | (lineless ? PK_FUNCTION_WITHOUT_LINE : 0));
    for (const struct pk_abbreviation *found; (found = pk_find_entry(&w.c, unit, &search));) {
        if (lineless && found->traits & PK_FUNCTION_WITHOUT_LINE && search.parent)
            pk_cursor_allocated(
                &w.c,
                PK_VEC_PUSH(lineless, (struct pk_keyed){search.offset, .number = search.parent}));
        if (found->traits & PK_FUNCTION_WITH_CODE)
            report(&w, found, search.offset, 0);
        else
            pk_read_attributes(&w.c, unit, found, NULL);
    }
    free(w.ranges.items);
    return w.c.err;
}

/*
 * Walks one entry with all below it. nesting counts every entry above it, and depth only the
 * function and its inlined calls. False if the entry only ends a list of children.
 */
static bool walk_entry(struct walk *w, size_t nesting, size_t depth, bool is_wanted)
{
    size_t offset = w->c.pos;
    const struct pk_abbreviation *abbreviation = pk_start_entry(&w->c, w->unit);
    if (!abbreviation)
        return false;
    if (nesting > PK_MAX_INLINE_DEPTH)
        pk_cursor_fail(&w->c, PK_ERR_UNSUPPORTED, PK_SAY_BAD_DWARF, offset,
                       "entries nest deeper than the limit of %d", PK_MAX_INLINE_DEPTH);
    /* A function that is defined inside another has code of its own. */
    is_wanted &= !nesting || abbreviation->tag != DW_TAG_subprogram;
    if (is_wanted && (!nesting || abbreviation->tag == DW_TAG_inlined_subroutine))
        report(w, abbreviation, offset, depth++);
    else
        pk_read_attributes(&w->c, w->unit, abbreviation, NULL);
    while (abbreviation->has_children && walk_entry(w, nesting + 1, depth, is_wanted))
        continue;
    return true;
}

struct pk_error *pk_visit_inlined(const struct pk_unit *unit, size_t offset,
                                  pk_subprogram_visitor *visit, void *context,
                                  struct pk_callee_cache *cache)
{
    struct walk w = {pk_unit_cursor(unit, offset), unit, .visit = visit, .context = context,
                     .cache = cache};
    walk_entry(&w, 0, 0, true);
    free(w.ranges.items);
    return w.c.err;
}
