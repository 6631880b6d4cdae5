#include "object/dwarf.h"

#include <dwarf.h>

#include "base/threads.h"
#include "object/entries.h"

struct pk_cursor pk_dwarf_cursor(const struct pk_dwarf_sections *sections,
                                 const struct pk_file *section, uint64_t offset)
{
    struct pk_cursor c = pk_cursor_of(section, PK_SAY_BAD_DWARF, PK_SAY_BAD_DWARF);
    c.big_endian = sections->big_endian;
    if (offset <= section->size)
        c.pos = (size_t)offset;
    else
        pk_cursor_malformed(&c, section->size,
                            "something refers to offset %" PRIu64 ", past the section's end",
                            offset);
    return c;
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
    if (unit.version < 2 || unit.version > 5)
        pk_cursor_malformed(c, unit.start, "a unit has version %u, and 2 to 5 are known",
                            unit.version);
    uint8_t type = unit.version >= 5 ? pk_cursor_u8(c, field) : DW_UT_compile;
    if (unit.version >= 5)
        unit.address_nbytes = pk_cursor_u8(c, field);
    unit.abbreviations_offset = pk_cursor_sized(c, unit.offset_nbytes, field);
    if (unit.version < 5)
        unit.address_nbytes = pk_cursor_u8(c, field);
    if (type == DW_UT_skeleton || type == DW_UT_split_compile)
        unit.dwo_id = pk_cursor_u64(c, field);
    if (unit.address_nbytes != 4 && unit.address_nbytes != 8)
        pk_cursor_malformed(c, unit.start, "a unit's addresses have %u bytes", unit.address_nbytes);
    unit.has_code = type != DW_UT_type && type != DW_UT_split_type;
    unit.first_entry = c->pos;
    unit.end = c->end;
    pk_cursor_leave(c, outer_end);
    return unit;
}

static void take_if_present(const struct pk_entry *entry, enum pk_attribute_slot slot,
                            uint64_t *value)
{
    if (pk_has(entry, slot))
        *value = entry->values[slot].number;
}

struct pk_error *pk_prepare_unit(struct pk_unit *unit, struct pk_arena *arena)
{
    struct pk_error *err = pk_read_abbreviations(unit, arena);
    if (err)
        return err;
    struct pk_cursor c = pk_unit_cursor(unit, unit->first_entry);
    struct pk_entry entry;
    if (!pk_cursor_has_more(&c) || !pk_read_entry(&c, unit, &entry))
        return c.err;
    take_if_present(&entry, PK_AT_STR_OFFSETS_BASE, &unit->str_offsets_base);
    take_if_present(&entry, PK_AT_DWO_ID, &unit->dwo_id);
    unit->producer = pk_string_of(&c, unit, &entry, PK_AT_PRODUCER);
    if (!unit->dwarf)
        return c.err;
    take_if_present(&entry, PK_AT_ADDR_BASE, &unit->addr_base);
    take_if_present(&entry, PK_AT_RNGLISTS_BASE, &unit->rnglists_base);
    take_if_present(&entry, PK_AT_RANGES_BASE, &unit->ranges_base);
    take_if_present(&entry, PK_AT_LINE_TABLE, &unit->line_table);
    if (pk_has(&entry, PK_AT_LOW_PC))
        unit->base_address = pk_address_of(&c, unit, entry.values[PK_AT_LOW_PC]);
    unit->directory = pk_string_of(&c, unit, &entry, PK_AT_DIRECTORY);
    unit->dwo_name = pk_string_of(&c, unit, &entry, PK_AT_DWO_NAME);
    return c.err;
}

static struct pk_error *load_sections(struct pk_dwarf_sections *sections, struct pk_elf *elf)
{
    const struct {
        const char *name;
        struct pk_file *contents;
    } wanted[] = {
        {".debug_info", &sections->info},         {".debug_abbrev", &sections->abbrev},
        {".debug_str", &sections->str},           {".debug_str_offsets", &sections->str_offsets},
        {".debug_rnglists", &sections->rnglists}, {".debug_line_str", &sections->line_str},
        {".debug_addr", &sections->addr},         {".debug_ranges", &sections->ranges},
        {".debug_line", &sections->line},
    };
    sections->big_endian = elf->big_endian;
    struct pk_error *err = NULL;
    for (size_t i = 0; i < PK_COUNT_OF(wanted) && !err; i++)
        err = pk_elf_contents(elf, pk_elf_section(elf, wanted[i].name), wanted[i].contents);
    return err;
}

static struct pk_error *prepare_own_unit(void *context, unsigned thread, size_t index)
{
    struct pk_dwarf *dwarf = context;
    return pk_prepare_unit(&dwarf->own_units.items[index], &dwarf->arenas[thread]);
}

struct pk_error *pk_dwarf_open(struct pk_dwarf *dwarf, struct pk_elf *elf, const char *dwp_path,
                               unsigned nthreads)
{
    *dwarf = (struct pk_dwarf){.arenas = calloc(nthreads, sizeof *dwarf->arenas)};
    if (!dwarf->arenas)
        return pk_error_nomem();
    dwarf->nthreads = nthreads;
    struct pk_error *err = load_sections(&dwarf->sections, elf);
    if (err)
        return err;
    struct pk_cursor c = pk_dwarf_cursor(&dwarf->sections, &dwarf->sections.info, 0);
    while (pk_cursor_has_more(&c)) {
        struct pk_unit unit = pk_read_unit_header(&c, &dwarf->sections);
        unit.dwarf = dwarf;
        if (unit.has_code)
            pk_cursor_allocated(&c, PK_VEC_PUSH(&dwarf->own_units, unit));
    }
    for (size_t i = 0; i < dwarf->own_units.count; i++)
        pk_cursor_allocated(&c, PK_VEC_PUSH(&dwarf->units, &dwarf->own_units.items[i]));
    err = c.err ? c.err : pk_for_each(nthreads, dwarf->own_units.count, prepare_own_unit, dwarf);
    return err ? err : pk_load_split_units(dwarf, elf, dwp_path);
}

void pk_dwarf_close(struct pk_dwarf *dwarf)
{
    for (size_t i = 0; i < dwarf->split_files.count; i++)
        pk_elf_close(dwarf->split_files.items[i]);
    for (unsigned i = 0; i < dwarf->nthreads; i++)
        pk_arena_free(&dwarf->arenas[i]);
    free(dwarf->arenas);
    free(dwarf->own_units.items);
    free((void *)dwarf->units.items);
    free((void *)dwarf->split_files.items);
    *dwarf = (struct pk_dwarf){0};
}
