/* attributes.c - what the values of entries mean: text, addresses, references and ranges. */
#include <dwarf.h>

#include "object/entries.h"

void pk_inherit_failure(struct pk_cursor *c, struct pk_cursor *other)
{
    if (c->err)
        pk_error_free(other->err);
    else
        c->err = other->err;
}

static uint64_t look_up(struct pk_cursor *c, const struct pk_unit *unit,
                        const struct pk_file *table, uint64_t base, uint64_t index, size_t nbytes)
{
    struct pk_cursor in_table = pk_dwarf_cursor(unit->sections, table, base + index * nbytes);
    uint64_t value = pk_cursor_sized(&in_table, nbytes, "an item of the table");
    pk_inherit_failure(c, &in_table);
    return value;
}

const char *pk_string_of(struct pk_cursor *c, const struct pk_unit *unit,
                         const struct pk_entry *entry, enum pk_attribute_slot slot)
{
    if (!pk_has(entry, slot))
        return NULL;
    const struct pk_dwarf_sections *sections = unit->sections;
    const struct pk_file *section = &sections->str;
    uint64_t offset = entry->values[slot].number;
    // clang-format off
    switch (entry->values[slot].form) {
    case DW_FORM_strx: case DW_FORM_strx1: case DW_FORM_strx2: case DW_FORM_strx3:
    case DW_FORM_strx4: case DW_FORM_GNU_str_index:
        // clang-format on
        offset = look_up(c, unit, &sections->str_offsets, unit->str_offsets_base, offset,
                         unit->offset_nbytes);
        break;
    case DW_FORM_strp:
        break;
    case DW_FORM_line_strp:
        section = &sections->line_str;
        break;
    case DW_FORM_string:
        section = &sections->info;
        break;
    default:
        return NULL;
    }
    struct pk_cursor in_section = pk_dwarf_cursor(sections, section, offset);
    const char *string = pk_cursor_string(&in_section, "a name");
    pk_inherit_failure(c, &in_section);
    return string;
}

static bool is_address(uint64_t form)
{
    return form == DW_FORM_addr || form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

static uint64_t indexed_address(struct pk_cursor *c, const struct pk_unit *unit, uint64_t index)
{
    return look_up(c, unit, &unit->sections->addr, unit->addr_base, index, unit->address_nbytes);
}

uint64_t pk_address_of(struct pk_cursor *c, const struct pk_unit *unit, struct pk_form_value value)
{
    return value.form != DW_FORM_addr && is_address(value.form)
               ? indexed_address(c, unit, value.number)
               : value.number;
}

static int compare_with_unit(const void *key, const void *item)
{
    uint64_t offset = *(const uint64_t *)key;
    const struct pk_unit *unit = item;
    return offset < unit->start ? -1 : offset >= unit->end;
}

const struct pk_unit *pk_follow(const struct pk_unit *unit, struct pk_form_value reference,
                                size_t *offset)
{
    uint64_t target = reference.number;
    if (reference.form >= DW_FORM_ref1 && reference.form <= DW_FORM_ref_udata)
        target += unit->start;
    else if (reference.form != DW_FORM_ref_addr)
        return NULL;
    else if (unit->dwarf)
        unit = bsearch(&target, unit->dwarf->own_units.items, unit->dwarf->own_units.count,
                       sizeof *unit, compare_with_unit);
    *offset = (size_t)target;
    return unit && target >= unit->first_entry && target < unit->end ? unit : NULL;
}

static uint64_t largest_address(const struct pk_unit *unit)
{
    return unit->address_nbytes < 8 ? (UINT64_C(1) << 8 * unit->address_nbytes) - 1 : UINT64_MAX;
}

/* Linkers give discarded code the largest address, or the one below it. */
static bool is_tombstone(const struct pk_unit *unit, uint64_t address)
{
    return address >= largest_address(unit) - 1;
}

static void add_range(struct pk_cursor *c, const struct pk_unit *unit, pk_address_ranges *ranges,
                      uint64_t base, uint64_t start, uint64_t end)
{
    struct pk_address_range range = {base + start, base + end};
    if (range.start < range.end && !is_tombstone(unit, base) && !is_tombstone(unit, range.start))
        pk_cursor_allocated(c, PK_VEC_PUSH(ranges, range));
}

static void read_pairs(struct pk_cursor *c, const struct pk_unit *unit, pk_address_ranges *ranges)
{
    uint64_t base = unit->base_address;
    for (;;) {
        uint64_t start = pk_cursor_sized(c, unit->address_nbytes, "a range");
        uint64_t end = pk_cursor_sized(c, unit->address_nbytes, "a range");
        if (!start && !end)
            return;
        if (start == largest_address(unit))
            base = end;
        else
            add_range(c, unit, ranges, base, start, end);
    }
}

static uint64_t read_bound(struct pk_cursor *c, const struct pk_unit *unit, bool is_indexed)
{
    return is_indexed ? indexed_address(c, unit, pk_cursor_uleb(c, "a range"))
                      : pk_cursor_sized(c, unit->address_nbytes, "a range");
}

static void read_range_list(struct pk_cursor *c, const struct pk_unit *unit,
                            pk_address_ranges *ranges)
{
    uint64_t base = unit->base_address;
    for (uint8_t kind; (kind = pk_cursor_u8(c, "a range")) != DW_RLE_end_of_list;) {
        bool is_indexed = kind <= DW_RLE_startx_length;
        uint64_t start = kind == DW_RLE_offset_pair ? pk_cursor_uleb(c, "a range")
                                                    : read_bound(c, unit, is_indexed);
        if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx)
            base = start;
        else if (kind == DW_RLE_offset_pair)
            add_range(c, unit, ranges, base, start, pk_cursor_uleb(c, "a range"));
        else if (kind == DW_RLE_start_length || kind == DW_RLE_startx_length)
            add_range(c, unit, ranges, start, 0, pk_cursor_uleb(c, "a range"));
        else if (kind == DW_RLE_start_end || kind == DW_RLE_startx_endx)
            add_range(c, unit, ranges, 0, start, read_bound(c, unit, is_indexed));
        else
            pk_cursor_malformed(c, c->pos, "a range has the unknown kind %u", kind);
    }
}

void pk_ranges_of(struct pk_cursor *c, const struct pk_unit *unit, const struct pk_entry *entry,
                  pk_address_ranges *ranges)
{
    const struct pk_dwarf_sections *sections = unit->sections;
    ranges->count = 0;
    if (pk_has(entry, PK_AT_LOW_PC) && pk_has(entry, PK_AT_HIGH_PC)) {
        uint64_t start = pk_address_of(c, unit, entry->values[PK_AT_LOW_PC]);
        struct pk_form_value high = entry->values[PK_AT_HIGH_PC];
        if (is_address(high.form))
            add_range(c, unit, ranges, 0, start, pk_address_of(c, unit, high));
        else
            add_range(c, unit, ranges, start, 0, high.number);
    } else if (pk_has(entry, PK_AT_RANGES) && unit->version < 5) {
        uint64_t base = unit->dwarf ? 0 : unit->ranges_base;
        struct pk_cursor pairs =
            pk_dwarf_cursor(sections, &sections->ranges, base + entry->values[PK_AT_RANGES].number);
        read_pairs(&pairs, unit, ranges);
        pk_inherit_failure(c, &pairs);
    } else if (pk_has(entry, PK_AT_RANGES)) {
        uint64_t offset = entry->values[PK_AT_RANGES].number;
        if (entry->values[PK_AT_RANGES].form == DW_FORM_rnglistx)
            offset =
                unit->rnglists_base + look_up(c, unit, &sections->rnglists, unit->rnglists_base,
                                              offset, unit->offset_nbytes);
        struct pk_cursor list = pk_dwarf_cursor(sections, &sections->rnglists, offset);
        read_range_list(&list, unit, ranges);
        pk_inherit_failure(c, &list);
    }
}
