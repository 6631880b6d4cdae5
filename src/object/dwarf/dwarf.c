#include "object/dwarf/dwarf.h"

#include <dwarf.h>

#include "base/map.h"
#include "base/threads.h"
#include "object/dwarf/debug_link.h"
#include "object/dwarf/entries.h"
#include "object/format/open.h"

struct pk_error *pk_offset_error(const struct pk_file *section, uint64_t offset)
{
    struct pk_cursor c = pk_cursor_of(section, PK_SAY_BAD_DWARF, PK_SAY_BAD_DWARF);
    pk_cursor_malformed(&c, section->size,
                        "something refers to offset %" PRIu64 ", past the section's end", offset);
    return c.err;
}

size_t pk_dwarf_enter(struct pk_cursor *c, uint8_t *offset_nbytes)
{
    uint64_t nbytes = pk_cursor_u32(c, "a unit's length");
    *offset_nbytes = nbytes == UINT32_MAX ? 8 : 4;
    if (nbytes == UINT32_MAX)
        nbytes = pk_cursor_u64(c, "a unit's length");
    return pk_cursor_enter(c, nbytes, "a unit");
}

struct pk_unit pk_read_unit_header(struct pk_cursor *c, const struct pk_dwarf_sections *sections)
{
    const char *field = "a unit's header";
    struct pk_unit unit = {sections, .start = c->pos, .line_table = PK_NO_LINE_TABLE};
    size_t outer_end = pk_dwarf_enter(c, &unit.offset_nbytes);
    unit.version = pk_cursor_u16(c, field);
    if (unit.version < 2 || unit.version > PK_NEWEST_DWARF)
        pk_cursor_malformed(c, unit.start, "a unit has version %u, and 2 to %d are known",
                            unit.version, PK_NEWEST_DWARF);
    uint8_t type = unit.version >= 5 ? pk_cursor_u8(c, field) : DW_UT_compile;
    if (unit.version >= 5)
        unit.address_nbytes = pk_cursor_u8(c, field);
    unit.abbreviations_offset = pk_cursor_sized(c, unit.offset_nbytes, field);
    if (unit.version < 5)
        unit.address_nbytes = pk_cursor_u8(c, field);
    if (type == DW_UT_skeleton || type == DW_UT_split_compile)
        unit.dwo_id = pk_cursor_u64(c, field);
    if (unit.address_nbytes != 2 && unit.address_nbytes != 4 && unit.address_nbytes != 8)
        pk_cursor_malformed(c, unit.start, "a unit's addresses have %u bytes", unit.address_nbytes);
    unit.has_code = type != DW_UT_type && type != DW_UT_split_type;
    unit.first_entry = c->pos;
    unit.end = c->end;
    pk_cursor_leave(c, outer_end);
    return unit;
}

struct pk_error *pk_read_first_entry(struct pk_unit *unit)
{
    struct pk_cursor c = pk_unit_cursor(unit, unit->first_entry);
    struct pk_entry entry;
    if (!pk_cursor_has_more(&c) || !pk_read_entry(&c, unit, &entry))
        return c.err;
    unit->str_offsets_base = pk_number_or(&entry, PK_AT_STR_OFFSETS_BASE, unit->str_offsets_base);
    unit->dwo_id = pk_number_or(&entry, PK_AT_DWO_ID, unit->dwo_id);
    unit->producer = pk_string_of(&c, unit, &entry, PK_AT_PRODUCER);
    if (!unit->dwarf)
        return c.err;
    unit->addr_base = pk_number_or(&entry, PK_AT_ADDR_BASE, 0);
    unit->rnglists_base = pk_number_or(&entry, PK_AT_RNGLISTS_BASE, 0);
    unit->ranges_base = pk_number_or(&entry, PK_AT_RANGES_BASE, 0);
    unit->line_table = pk_number_or(&entry, PK_AT_LINE_TABLE, PK_NO_LINE_TABLE);
    if (pk_has(&entry, PK_AT_LOW_PC))
        unit->base_address = pk_address_of(&c, unit, entry.values[PK_AT_LOW_PC]);
    unit->directory = pk_string_of(&c, unit, &entry, PK_AT_DIRECTORY);
    unit->dwo_name = pk_string_of(&c, unit, &entry, PK_AT_DWO_NAME);
    return c.err;
}

static struct pk_error *load_sections(struct pk_dwarf_sections *sections, struct pk_object *object,
                                      unsigned nthreads)
{
    const struct pk_wanted_section wanted[] = {
        {PK_ROLE_DEBUG_INFO, &sections->info},
        {PK_ROLE_DEBUG_ABBREV, &sections->abbrev},
        {PK_ROLE_DEBUG_STR, &sections->str},
        {PK_ROLE_DEBUG_STR_OFFSETS, &sections->str_offsets},
        {PK_ROLE_DEBUG_RNGLISTS, &sections->rnglists},
        {PK_ROLE_DEBUG_LINE_STR, &sections->line_str},
        {PK_ROLE_DEBUG_ADDR, &sections->addr},
        {PK_ROLE_DEBUG_RANGES, &sections->ranges},
        {PK_ROLE_DEBUG_LINE, &sections->line},
    };
    sections->big_endian = object->big_endian;
    return pk_load_sections(object, wanted, PK_COUNT_OF(wanted), nthreads);
}

/*
 * After dwz, thousands of small units share one long table of abbreviations. So one pass reads each
 * table for its first user, and a second lets the others point to it.
 */
struct preparation {
    struct pk_dwarf *dwarf;
    struct pk_map first_users; /* of each table, by table_key() */
};

/* A table that has been read holds the sizes of forms, which depend on the unit's header. */
static uint64_t table_key(const struct pk_unit *unit)
{
    unsigned sizes =
        unit->address_nbytes * 4U + (unit->offset_nbytes == 8) * 2U + (unit->version == 2);
    return unit->abbreviations_offset << 6 | sizes;
}

static struct pk_error *read_table(void *context, unsigned thread, size_t index)
{
    const struct preparation *job = context;
    struct pk_unit *unit = &job->dwarf->own_units.items[index];
    if (pk_map_get(&job->first_users, table_key(unit)) != unit)
        return NULL;
    return pk_read_abbreviations(unit, &job->dwarf->arenas[thread]);
}

static struct pk_error *start_unit(void *context, unsigned thread, size_t index)
{
    (void)thread;
    const struct preparation *job = context;
    struct pk_unit *unit = &job->dwarf->own_units.items[index];
    const struct pk_unit *first = pk_map_get(&job->first_users, table_key(unit));
    if (first != unit) {
        unit->abbreviations = first->abbreviations;
        unit->nabbreviations = first->nabbreviations;
    }
    return pk_read_first_entry(unit);
}

static struct pk_error *prepare_units(struct pk_dwarf *dwarf)
{
    struct preparation job = {.dwarf = dwarf};
    struct pk_unit *units = dwarf->own_units.items;
    size_t nunits = dwarf->own_units.count;
    bool ok = true;
    for (size_t i = 0; i < nunits && ok; i++)
        ok = PK_VEC_PUSH(&dwarf->units, &units[i]) &&
             pk_map_add(&job.first_users, table_key(&units[i]), &units[i]);
    struct pk_error *err =
        ok ? pk_for_each(dwarf->nthreads, nunits, read_table, &job) : pk_error_nomem();
    if (!err)
        err = pk_for_each(dwarf->nthreads, nunits, start_unit, &job);
    pk_map_free(&job.first_users);
    return err;
}

static struct pk_error *load_units(struct pk_dwarf *dwarf, struct pk_object *object)
{
    struct pk_error *err = load_sections(&dwarf->sections, object, dwarf->nthreads);
    if (err)
        return err;
    struct pk_cursor c = pk_dwarf_cursor(&dwarf->sections, &dwarf->sections.info, 0);
    while (pk_cursor_has_more(&c)) {
        struct pk_unit unit = pk_read_unit_header(&c, &dwarf->sections);
        unit.dwarf = dwarf;
        if (unit.has_code)
            pk_cursor_allocated(&c, PK_VEC_PUSH(&dwarf->own_units, unit));
    }
    return c.err ? c.err : prepare_units(dwarf);
}

struct pk_error *pk_dwarf_open_other(struct pk_dwarf *dwarf, const char *path,
                                     struct pk_object **object, struct pk_arena *arena)
{
    *object = pk_arena_alloc(arena, sizeof **object);
    if (!*object)
        return pk_error_nomem();
    pk_spin_lock(&dwarf->lock);
    bool is_listed = PK_VEC_PUSH(&dwarf->other_files, *object);
    pk_spin_unlock(&dwarf->lock);
    return is_listed ? pk_object_open(*object, path) : pk_error_nomem();
}

static bool start(struct pk_dwarf *dwarf, unsigned nthreads)
{
    *dwarf = (struct pk_dwarf){.arenas = calloc(nthreads, sizeof *dwarf->arenas)};
    dwarf->nthreads = dwarf->arenas ? nthreads : 0;
    return dwarf->arenas != NULL;
}

static struct pk_error *load_supplement(struct pk_dwarf *dwarf, struct pk_object *object,
                                        const struct pk_fetch_places *places)
{
    const char *path;
    struct pk_error *err = pk_find_supplementary_file(object, places, &path);
    if (err || !path)
        return err;
    dwarf->supplement = pk_arena_alloc(dwarf->arenas, sizeof *dwarf->supplement);
    if (!dwarf->supplement || !start(dwarf->supplement, dwarf->nthreads))
        return pk_error_nomem();
    struct pk_object *shared;
    err = pk_dwarf_open_other(dwarf, path, &shared, dwarf->arenas);
    return err ? err : load_units(dwarf->supplement, shared);
}

struct pk_error *pk_dwarf_open(struct pk_dwarf *dwarf, struct pk_object *object,
                               struct pk_dwarf_options options)
{
    if (!start(dwarf, options.nthreads))
        return pk_error_nomem();
    struct pk_object *debug_object = object;
    const char *debug_path =
        pk_find_section(object, PK_ROLE_DEBUG_INFO) ? NULL : pk_find_debug_file(object);
    struct pk_error *err =
        debug_path ? pk_dwarf_open_other(dwarf, debug_path, &debug_object, dwarf->arenas) : NULL;
    if (err)
        return err;
    err = load_supplement(dwarf, debug_object, options.places);
    if (!err)
        err = load_units(dwarf, debug_object);
    if (!err)
        err = pk_load_split_units(dwarf, object, options.dwp_path);
    return err ? err : pk_import_partial_units(dwarf);
}

void pk_dwarf_close(struct pk_dwarf *dwarf)
{
    if (dwarf->supplement)
        pk_dwarf_close(dwarf->supplement);
    for (size_t i = 0; i < dwarf->other_files.count; i++)
        pk_object_close(dwarf->other_files.items[i]);
    for (unsigned i = 0; i < dwarf->nthreads; i++)
        pk_arena_free(&dwarf->arenas[i]);
    free(dwarf->arenas);
    free(dwarf->own_units.items);
    free((void *)dwarf->units.items);
    free((void *)dwarf->other_files.items);
    *dwarf = (struct pk_dwarf){0};
}
