/*
 * entries.h - the entries of a DWARF unit, and the few attributes that profiles need.
 *
 * A unit is a tree of entries, stored in a row: each entry, then its children, then a 0. An entry
 * is the number of an abbreviation, and then bare values. The abbreviation gives its tag, and the
 * meaning and form of each value. Reading an entry puts each value of interest in a fixed slot.
 *
 * Each function that takes a cursor on .debug_info gives it any failure, in whatever section.
 */
#ifndef PK_OBJECT_DWARF_ENTRIES_H
#define PK_OBJECT_DWARF_ENTRIES_H

#include "object/dwarf/dwarf.h"

enum pk_attribute_slot {
    PK_AT_IGNORED,
    PK_AT_NAME,
    PK_AT_LINKAGE_NAME,
    PK_AT_LOW_PC,
    PK_AT_HIGH_PC,
    PK_AT_RANGES,
    PK_AT_ORIGIN,
    PK_AT_SPECIFICATION,
    PK_AT_DECL_LINE,
    PK_AT_CALL_LINE,
    PK_AT_DISCRIMINATOR,
    PK_AT_PRODUCER,
    PK_AT_DIRECTORY,
    PK_AT_LINE_TABLE,
    PK_AT_STR_OFFSETS_BASE,
    PK_AT_ADDR_BASE,
    PK_AT_RNGLISTS_BASE,
    PK_AT_RANGES_BASE,
    PK_AT_DWO_NAME,
    PK_AT_DWO_ID,
    PK_AT_DECL_FILE,
    PK_AT_EXTERNAL,
    PK_AT_CALL_COLUMN,
    PK_AT_IMPORT,
    PK_AT_LOCATION,
    PK_AT_CONSTANT,
    PK_NATTRIBUTE_SLOTS,
};

/* What a search can ask for. An entry's abbreviation alone tells each of them. */
enum pk_entry_trait {
    PK_FUNCTION_WITH_CODE = 1,
    PK_FUNCTION_WITH_NAME = 2,
    PK_FUNCTION_WITHOUT_LINE = 4, /* but with a name */
};

/* The tag and the list of attributes that entries share. */
struct pk_abbreviation {
    uint64_t code, tag;
    const struct pk_attribute_form *attributes;
    size_t nattributes;
    size_t nbytes;  /* of its attributes, or SIZE_MAX if that varies */
    uint32_t slots; /* a bit for each that it fills */
    uint8_t traits;
    bool has_children;
};

/* LLVM's form for an address: an index, in the high half of the number, and a distance from it. */
enum { PK_FORM_ADDRX_OFFSET = 0x2001 };

struct pk_form_value {
    uint64_t number; /* for text in the entry itself, its offset; for a block, that of its length */
    uint64_t form;
};

struct pk_entry {
    const struct pk_abbreviation *abbreviation;
    struct pk_form_value values[PK_NATTRIBUTE_SLOTS]; /* valid only where pk_has() */
};

struct pk_error *pk_read_abbreviations(struct pk_unit *unit, struct pk_arena *arena);

static inline struct pk_cursor pk_unit_cursor(const struct pk_unit *unit, size_t offset)
{
    struct pk_cursor c = pk_dwarf_cursor(unit->sections, &unit->sections->info, offset);
    c.end = unit->end;
    return c;
}

/* Starts an entry, whose attributes must be read or skipped next. NULL ends a list of children. */
const struct pk_abbreviation *pk_start_entry(struct pk_cursor *c, const struct pk_unit *unit);

/* entry is NULL to skip them. */
void pk_read_attributes(struct pk_cursor *c, const struct pk_unit *unit,
                        const struct pk_abbreviation *abbreviation, struct pk_entry *entry);

/* Both at once. False at the end of a list of children, and on failure. */
bool pk_read_entry(struct pk_cursor *c, const struct pk_unit *unit, struct pk_entry *entry);

enum { PK_NOPEN_ENTRIES = 256 };

/* A pass over a unit that stops only at the entries with certain traits. */
struct pk_entry_search {
    size_t offset, parent; /* of the entry that was found */

    unsigned traits;
    size_t depth;
    size_t open[PK_NOPEN_ENTRIES]; /* the last entry at each depth, in a ring */
    struct pk_plain_entry {
        uint8_t nbytes; /* 0 if it takes a closer look */
        int8_t nesting;
    } by_first_byte[UINT8_MAX + 1];
};

void pk_start_search(struct pk_entry_search *search, const struct pk_unit *unit, unsigned traits);

/* Skips to the next entry that has any of the traits, and starts it. NULL after the last. */
const struct pk_abbreviation *pk_find_entry(struct pk_cursor *c, const struct pk_unit *unit,
                                            struct pk_entry_search *search);

static inline bool pk_has(const struct pk_entry *entry, enum pk_attribute_slot slot)
{
    return entry->abbreviation->slots >> slot & 1;
}

static inline uint64_t pk_number_or(const struct pk_entry *entry, enum pk_attribute_slot slot,
                                    uint64_t otherwise)
{
    return pk_has(entry, slot) ? entry->values[slot].number : otherwise;
}

static inline bool pk_covers_code(const struct pk_abbreviation *abbreviation)
{
    return abbreviation->slots & (1U << PK_AT_HIGH_PC | 1U << PK_AT_RANGES);
}

/* Moves the failure of another cursor, if any, to this one. */
void pk_inherit_failure(struct pk_cursor *c, struct pk_cursor *other);

/* NULL if the entry lacks it. */
const char *pk_string_of(struct pk_cursor *c, const struct pk_unit *unit,
                         const struct pk_entry *entry, enum pk_attribute_slot slot);

uint64_t pk_address_of(struct pk_cursor *c, const struct pk_unit *unit, struct pk_form_value value);

/* Whether the value is an expression for a fixed address, such as a global variable's location. */
bool pk_evaluate_address(struct pk_cursor *c, const struct pk_unit *unit,
                         struct pk_form_value value, uint64_t *address);

/*
 * The unit that holds the entry referred to, and its offset. That may be a unit of the
 * supplementary file, whose offsets are its own. NULL for a unit of types.
 */
const struct pk_unit *pk_follow(const struct pk_unit *unit, struct pk_form_value reference,
                                size_t *offset);

/* Replaces ranges with the entry's, less the empty ones and those that the linker discarded. */
void pk_ranges_of(struct pk_cursor *c, const struct pk_unit *unit, const struct pk_entry *entry,
                  pk_address_ranges *ranges);

#endif
