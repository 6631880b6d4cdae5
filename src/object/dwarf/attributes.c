/* attributes.c - what the values of entries mean: text, addresses, references and ranges. */
#include <dwarf.h>

#include "object/dwarf/entries.h"

void pk_inherit_failure(struct pk_cursor *c, struct pk_cursor *other)
{
    if (c->err)
        pk_error_free(other->err);
    else
        c->err = other->err;
}

/*
 * Reads an item of one of the tables through which DWARF 5 refers to strings, addresses and ranges.
 */
static uint64_t look_up(struct pk_cursor *c, const struct pk_unit *unit,
                        const struct pk_file *table, uint64_t base, uint64_t index, size_t nbytes)
{
    struct pk_cursor in_table = pk_dwarf_cursor(unit->sections, table, base + index * nbytes);
    uint64_t value = pk_cursor_sized(&in_table, nbytes, "an item of the table");
    pk_inherit_failure(c, &in_table);
    return value;
}

static const struct pk_dwarf *supplement_of(const struct pk_unit *unit)
{
    return unit->dwarf ? unit->dwarf->supplement : NULL;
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
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        if (!supplement_of(unit)) {
            pk_cursor_malformed(c, c->pos, "a name is in a supplementary file, and none is linked");
            return NULL;
        }
        section = &supplement_of(unit)->sections.str;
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
    /* If the section ends with a NUL, so does the text. Most names are then never touched. */
    if (offset < section->size && !section->data[section->size - 1])
        return (const char *)section->data + offset;
    struct pk_cursor in_section = pk_dwarf_cursor(sections, section, offset);
    const char *string = pk_cursor_string(&in_section, "a name");
    pk_inherit_failure(c, &in_section);
    return string;
}

static bool is_address(uint64_t form)
{
    return form == DW_FORM_addr || form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4) || form == PK_FORM_ADDRX_OFFSET ||
           form == DW_FORM_exprloc;
}

static uint64_t indexed_address(struct pk_cursor *c, const struct pk_unit *unit, uint64_t index)
{
    return look_up(c, unit, &unit->sections->addr, unit->addr_base, index, unit->address_nbytes);
}

/* Compilers write an address, and then perhaps a distance to add to it. */
static bool evaluate(struct pk_cursor *c, const struct pk_unit *unit, uint64_t *address)
{
    const char *field = "an expression";
    uint8_t operation = pk_cursor_has_more(c) ? pk_cursor_u8(c, field) : 0;
    if (operation == DW_OP_addr)
        *address = pk_cursor_sized(c, unit->address_nbytes, field);
    else if (operation == DW_OP_addrx || operation == DW_OP_GNU_addr_index)
        *address = indexed_address(c, unit, pk_cursor_uleb(c, field));
    else
        return false;
    while (pk_cursor_has_more(c)) {
        operation = pk_cursor_u8(c, field);
        if (operation == DW_OP_plus_uconst) {
            *address += pk_cursor_uleb(c, field);
            continue;
        }
        if (operation != DW_OP_const4u)
            return false;
        *address += pk_cursor_u32(c, field);
        if (pk_cursor_u8(c, field) != DW_OP_plus)
            return false;
    }
    return true;
}

bool pk_evaluate_address(struct pk_cursor *c, const struct pk_unit *unit,
                         struct pk_form_value value, uint64_t *address)
{
    if (c->err || (value.form != DW_FORM_exprloc && value.form != DW_FORM_block1))
        return false;
    const char *field = "an expression";
    struct pk_cursor there = pk_unit_cursor(unit, (size_t)value.number);
    uint64_t nbytes =
        value.form == DW_FORM_exprloc ? pk_cursor_uleb(&there, field) : pk_cursor_u8(&there, field);
    pk_cursor_enter(&there, nbytes, field);
    bool is_fixed = evaluate(&there, unit, address);
    pk_inherit_failure(c, &there);
    return is_fixed;
}

uint64_t pk_address_of(struct pk_cursor *c, const struct pk_unit *unit, struct pk_form_value value)
{
    if (value.form == DW_FORM_addr || !is_address(value.form))
        return value.number;
    if (value.form == PK_FORM_ADDRX_OFFSET)
        return indexed_address(c, unit, value.number >> 32) + (uint32_t)value.number;
    if (value.form != DW_FORM_exprloc)
        return indexed_address(c, unit, value.number);
    uint64_t address = 0;
    if (!pk_evaluate_address(c, unit, value, &address))
        pk_cursor_malformed(c, (size_t)value.number, "the address of some code is not a fixed one");
    return address;
}

static int compare_with_unit(const void *key, const void *item)
{
    uint64_t offset = *(const uint64_t *)key;
    const struct pk_unit *unit = item;
    return offset < unit->start ? -1 : offset >= unit->end;
}

static const struct pk_unit *unit_at(const struct pk_dwarf *dwarf, uint64_t offset)
{
    if (!dwarf || !dwarf->own_units.count)
        return NULL;
    return bsearch(&offset, dwarf->own_units.items, dwarf->own_units.count, sizeof(struct pk_unit),
                   compare_with_unit);
}

/*
 * A reference counts from its own unit, from the start of the section, or from that of the
 * supplementary file.
 */
const struct pk_unit *pk_follow(const struct pk_unit *unit, struct pk_form_value reference,
                                size_t *offset)
{
    uint64_t target = reference.number;
    uint64_t form = reference.form;
    if (form >= DW_FORM_ref1 && form <= DW_FORM_ref_udata)
        target += unit->start;
    else if (form == DW_FORM_GNU_ref_alt || form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8)
        unit = unit_at(supplement_of(unit), target);
    else if (form != DW_FORM_ref_addr)
        return NULL;
    else if (unit->dwarf)
        unit = unit_at(unit->dwarf, target);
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

/*
 * The list before DWARF 5: pairs of offsets from a base, which a pair that starts with the largest
 * address changes.
 */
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

/* The list from DWARF 5 on, in which a byte gives the form of each item. */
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
