#include "object/dwarf/entries.h"

#include <dwarf.h>

struct pk_attribute_form {
    uint64_t constant; /* for DW_FORM_implicit_const */
    uint16_t form;
    uint8_t slot, nbytes;
    uint16_t nfixed; /* of the attributes from this one on, how many in a row have a fixed size */
    uint16_t fixed_nbytes; /* and their size in all */
};

enum { VARIES = UINT8_MAX, MAX_ATTRIBUTES = 256, GNU_DISCRIMINATOR = 0x2136 };

static uint8_t slot_for(uint64_t attribute)
{
    static const uint8_t standard[] = {
        [DW_AT_name] = PK_AT_NAME,
        [DW_AT_linkage_name] = PK_AT_LINKAGE_NAME,
        [DW_AT_low_pc] = PK_AT_LOW_PC,
        [DW_AT_high_pc] = PK_AT_HIGH_PC,
        [DW_AT_ranges] = PK_AT_RANGES,
        [DW_AT_abstract_origin] = PK_AT_ORIGIN,
        [DW_AT_specification] = PK_AT_SPECIFICATION,
        [DW_AT_decl_line] = PK_AT_DECL_LINE,
        [DW_AT_call_line] = PK_AT_CALL_LINE,
        [DW_AT_producer] = PK_AT_PRODUCER,
        [DW_AT_comp_dir] = PK_AT_DIRECTORY,
        [DW_AT_stmt_list] = PK_AT_LINE_TABLE,
        [DW_AT_str_offsets_base] = PK_AT_STR_OFFSETS_BASE,
        [DW_AT_addr_base] = PK_AT_ADDR_BASE,
        [DW_AT_rnglists_base] = PK_AT_RNGLISTS_BASE,
        [DW_AT_dwo_name] = PK_AT_DWO_NAME,
        [DW_AT_decl_file] = PK_AT_DECL_FILE,
        [DW_AT_external] = PK_AT_EXTERNAL,
        [DW_AT_call_column] = PK_AT_CALL_COLUMN,
        [DW_AT_import] = PK_AT_IMPORT,
        [DW_AT_location] = PK_AT_LOCATION,
        [DW_AT_const_value] = PK_AT_CONSTANT,
    };
    switch (attribute) {
    case DW_AT_MIPS_linkage_name:
        return PK_AT_LINKAGE_NAME;
    case GNU_DISCRIMINATOR:
        return PK_AT_DISCRIMINATOR;
    case DW_AT_GNU_addr_base:
        return PK_AT_ADDR_BASE;
    case DW_AT_GNU_ranges_base:
        return PK_AT_RANGES_BASE;
    case DW_AT_GNU_dwo_name:
        return PK_AT_DWO_NAME;
    case DW_AT_GNU_dwo_id:
        return PK_AT_DWO_ID;
    default:
        return attribute < sizeof standard ? standard[attribute] : PK_AT_IGNORED;
    }
}

static uint8_t size_of_form(const struct pk_unit *unit, uint64_t form)
{
    // clang-format off
    switch (form) {
    case DW_FORM_flag_present: case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1: case DW_FORM_ref1: case DW_FORM_flag: case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2: case DW_FORM_ref2: case DW_FORM_strx2: case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3: case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4: case DW_FORM_ref4: case DW_FORM_strx4: case DW_FORM_addrx4:
    case DW_FORM_ref_sup4:
        return 4;
    case DW_FORM_data8: case DW_FORM_ref8: case DW_FORM_ref_sig8: case DW_FORM_ref_sup8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_addr:
        return unit->address_nbytes;
    case DW_FORM_ref_addr:
        return unit->version == 2 ? unit->address_nbytes : unit->offset_nbytes;
    case DW_FORM_strp: case DW_FORM_line_strp: case DW_FORM_sec_offset: case DW_FORM_strp_sup:
    case DW_FORM_GNU_ref_alt: case DW_FORM_GNU_strp_alt:
        return unit->offset_nbytes;
    default:
        return VARIES;
    }
    // clang-format on
}

/*
 * Works out each attribute's slot and size here, once, and not for each entry. Most entries are of
 * no interest, and one whose sizes are all fixed can then be skipped in one step.
 */
static void read_attribute_forms(struct pk_cursor *c, const struct pk_unit *unit,
                                 struct pk_abbreviation *abbreviation, struct pk_arena *arena)
{
    struct pk_attribute_form forms[MAX_ATTRIBUTES];
    size_t count = 0;
    for (;; count++) {
        uint64_t attribute = pk_cursor_uleb(c, "an attribute");
        uint64_t form = pk_cursor_uleb(c, "an attribute's form");
        if (!attribute && !form)
            break;
        if (count == MAX_ATTRIBUTES || form > UINT16_MAX) {
            pk_cursor_malformed(c, c->pos, "an abbreviation's list of attributes does not end");
            return;
        }
        forms[count] = (struct pk_attribute_form){.form = (uint16_t)form,
                                                  .slot = slot_for(attribute),
                                                  .nbytes = size_of_form(unit, form)};
        if (form == DW_FORM_implicit_const)
            forms[count].constant = pk_cursor_sleb(c, "an attribute's value");
        abbreviation->slots |= 1U << forms[count].slot;
        bool varies = forms[count].nbytes == VARIES || abbreviation->nbytes == SIZE_MAX;
        abbreviation->nbytes = varies ? SIZE_MAX : abbreviation->nbytes + forms[count].nbytes;
    }
    for (size_t i = count, nfixed = 0, nbytes = 0; i-- > 0;) {
        nfixed = forms[i].nbytes == VARIES ? 0 : nfixed + 1;
        nbytes = nfixed ? nbytes + forms[i].nbytes : 0;
        forms[i].nfixed = (uint16_t)nfixed;
        forms[i].fixed_nbytes = (uint16_t)nbytes;
    }
    abbreviation->attributes = pk_arena_copy(arena, forms, count, sizeof *forms);
    abbreviation->nattributes = count;
    pk_cursor_allocated(c, abbreviation->attributes);
}

static uint8_t traits_of(const struct pk_abbreviation *abbreviation)
{
    if (abbreviation->tag != DW_TAG_subprogram)
        return 0;
    uint8_t traits = pk_covers_code(abbreviation) ? PK_FUNCTION_WITH_CODE : 0;
    if (abbreviation->slots >> PK_AT_NAME & 1) {
        traits |= PK_FUNCTION_WITH_NAME;
        if (!(abbreviation->slots >> PK_AT_DECL_LINE & 1))
            traits |= PK_FUNCTION_WITHOUT_LINE;
    }
    return traits;
}

static int compare_codes(const void *a, const void *b)
{
    return PK_COMPARE(((const struct pk_abbreviation *)a)->code,
                      ((const struct pk_abbreviation *)b)->code);
}

struct pk_error *pk_read_abbreviations(struct pk_unit *unit, struct pk_arena *arena)
{
    struct pk_cursor c =
        pk_dwarf_cursor(unit->sections, &unit->sections->abbrev, unit->abbreviations_offset);
    PK_VEC(struct pk_abbreviation) list = {0};
    bool is_sorted = true;
    for (uint64_t code; pk_cursor_has_more(&c) && (code = pk_cursor_uleb(&c, "an abbreviation"));) {
        struct pk_abbreviation abbreviation = {code,
                                               .tag = pk_cursor_uleb(&c, "an abbreviation's tag")};
        abbreviation.has_children = pk_cursor_u8(&c, "an abbreviation");
        read_attribute_forms(&c, unit, &abbreviation, arena);
        abbreviation.traits = traits_of(&abbreviation);
        is_sorted &= !list.count || list.items[list.count - 1].code < code;
        pk_cursor_allocated(&c, PK_VEC_PUSH(&list, abbreviation));
    }
    if (list.count) {
        if (!is_sorted)
            qsort(list.items, list.count, sizeof *list.items, compare_codes);
        unit->abbreviations = pk_arena_copy(arena, list.items, list.count, sizeof *list.items);
        if (pk_cursor_allocated(&c, unit->abbreviations))
            unit->nabbreviations = list.count;
    }
    free(list.items);
    return c.err;
}

const struct pk_abbreviation *pk_start_entry(struct pk_cursor *c, const struct pk_unit *unit)
{
    size_t start = c->pos;
    uint64_t code = pk_cursor_uleb(c, "an entry");
    if (!code)
        return NULL;
    /* Compilers number them from 1 with no gaps, so this rarely needs the search. */
    if (code <= unit->nabbreviations && unit->abbreviations[code - 1].code == code)
        return &unit->abbreviations[code - 1];
    const struct pk_abbreviation *found =
        unit->nabbreviations ? bsearch(&(struct pk_abbreviation){code}, unit->abbreviations,
                                       unit->nabbreviations, sizeof *found, compare_codes)
                             : NULL;
    if (!found)
        pk_cursor_malformed(c, start, "an entry has the unknown abbreviation %" PRIu64, code);
    return found;
}

static void skip_block(struct pk_cursor *c, uint64_t nbytes)
{
    pk_cursor_take(c, nbytes, 1, "an attribute");
}

static uint64_t read_varying(struct pk_cursor *c, uint64_t form)
{
    const char *field = "an attribute";
    size_t start = c->pos;
    // clang-format off
    switch (form) {
    case DW_FORM_udata: case DW_FORM_ref_udata: case DW_FORM_strx: case DW_FORM_addrx:
    case DW_FORM_loclistx: case DW_FORM_rnglistx: case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        return pk_cursor_uleb(c, field);
    case DW_FORM_sdata:
        return pk_cursor_sleb(c, field);
    case PK_FORM_ADDRX_OFFSET: {
        uint64_t index = pk_cursor_uleb(c, field);
        return index << 32 | pk_cursor_u32(c, field);
    }
    case DW_FORM_string:
        pk_cursor_string(c, field);
        return start;
    case DW_FORM_block: case DW_FORM_exprloc:
        skip_block(c, pk_cursor_uleb(c, field));
        return start;
    case DW_FORM_block1:
        skip_block(c, pk_cursor_u8(c, field));
        return start;
    case DW_FORM_block2:
        skip_block(c, pk_cursor_u16(c, field));
        return start;
    case DW_FORM_block4:
        skip_block(c, pk_cursor_u32(c, field));
        return start;
    default:
        pk_cursor_malformed(c, start, "an attribute has the unknown form 0x%" PRIx64, form);
        return 0;
    }
    // clang-format on
}

static struct pk_form_value read_value(struct pk_cursor *c, const struct pk_unit *unit,
                                       const struct pk_attribute_form *attribute)
{
    struct pk_form_value value = {attribute->constant, attribute->form};
    uint8_t nbytes = attribute->nbytes;
    while (value.form == DW_FORM_indirect) {
        value.form = pk_cursor_uleb(c, "an attribute's form");
        nbytes = size_of_form(unit, value.form);
    }
    if (nbytes == VARIES)
        value.number = read_varying(c, value.form);
    else if (nbytes > sizeof value.number)
        skip_block(c, nbytes);
    else if (nbytes)
        value.number = pk_cursor_sized(c, nbytes, "an attribute");
    return value;
}

static void skip_attributes(struct pk_cursor *c, const struct pk_unit *unit,
                            const struct pk_abbreviation *abbreviation)
{
    const struct pk_attribute_form *attribute = abbreviation->attributes;
    for (const struct pk_attribute_form *end = attribute + abbreviation->nattributes;
         attribute < end;) {
        skip_block(c, attribute->fixed_nbytes);
        attribute += attribute->nfixed;
        if (attribute < end)
            read_value(c, unit, attribute++);
    }
}

void pk_read_attributes(struct pk_cursor *c, const struct pk_unit *unit,
                        const struct pk_abbreviation *abbreviation, struct pk_entry *entry)
{
    if (!entry) {
        if (abbreviation->nbytes == SIZE_MAX)
            skip_attributes(c, unit, abbreviation);
        else
            skip_block(c, abbreviation->nbytes);
        return;
    }
    entry->abbreviation = abbreviation;
    for (size_t i = 0; i < abbreviation->nattributes; i++) {
        const struct pk_attribute_form *attribute = &abbreviation->attributes[i];
        struct pk_form_value *value = &entry->values[attribute->slot];
        if (attribute->nbytes >= sizeof(uint64_t) || c->big_endian ||
            c->end - c->pos < sizeof(uint64_t)) {
            *value = read_value(c, unit, attribute);
            continue;
        }
        /* A mask spares the branch on its size, which is hard to predict. */
        uint64_t mask = (UINT64_C(1) << 8 * attribute->nbytes) - 1;
        value->number = attribute->constant | (pk_load64(c->file->data + c->pos, false) & mask);
        value->form = attribute->form;
        c->pos += attribute->nbytes;
    }
}

bool pk_read_entry(struct pk_cursor *c, const struct pk_unit *unit, struct pk_entry *entry)
{
    const struct pk_abbreviation *abbreviation = pk_start_entry(c, unit);
    if (abbreviation)
        pk_read_attributes(c, unit, abbreviation, entry);
    return abbreviation && !c->err;
}

void pk_start_search(struct pk_entry_search *search, const struct pk_unit *unit, unsigned traits)
{
    *search = (struct pk_entry_search){.traits = traits,
                                       .by_first_byte[0] = {.nbytes = 1, .nesting = -1}};
    for (size_t i = 0; i < unit->nabbreviations && unit->abbreviations[i].code < 0x80; i++) {
        const struct pk_abbreviation *it = &unit->abbreviations[i];
        if (it->nbytes < UINT8_MAX && !(it->traits & traits))
            search->by_first_byte[it->code] = (struct pk_plain_entry){
                .nbytes = (uint8_t)(1 + it->nbytes), .nesting = (int8_t)it->has_children};
    }
}

/*
 * Nearly all of a large binary's entries pass through here. Those of a fixed size, and the zeros
 * that end lists, take the same few steps, so that no branch depends on which comes next.
 */
static void skip_plain_entries(struct pk_cursor *c, struct pk_entry_search *search)
{
    const uint8_t *data = c->file->data;
    const struct pk_plain_entry *table = search->by_first_byte;
    size_t pos = c->pos;
    size_t depth = search->depth;
    for (size_t end = c->end; end - pos > UINT8_MAX;) {
        struct pk_plain_entry it = table[data[pos]];
        if (!it.nbytes)
            break;
        search->open[depth % PK_NOPEN_ENTRIES] = pos;
        depth += (size_t)it.nesting;
        pos += it.nbytes;
    }
    c->pos = pos;
    search->depth = depth;
}

const struct pk_abbreviation *pk_find_entry(struct pk_cursor *c, const struct pk_unit *unit,
                                            struct pk_entry_search *search)
{
    while (pk_cursor_has_more(c)) {
        skip_plain_entries(c, search);
        search->offset = search->open[search->depth % PK_NOPEN_ENTRIES] = c->pos;
        search->parent = search->open[(search->depth - 1) % PK_NOPEN_ENTRIES];
        const struct pk_abbreviation *abbreviation = pk_start_entry(c, unit);
        if (!abbreviation) {
            search->depth--;
            continue;
        }
        search->depth += abbreviation->has_children;
        if (abbreviation->traits & search->traits)
            return abbreviation;
        pk_read_attributes(c, unit, abbreviation, NULL);
    }
    return NULL;
}
