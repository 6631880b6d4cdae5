/* sections.h - the encodings that raw and indexed files share: values and binary ids. */
#ifndef PK_INSTR_RAW_SECTIONS_H
#define PK_INSTR_RAW_SECTIONS_H

#include "instr/profile.h"
#include "instr/wording.h"
#include "io/cursor.h"
#include "io/sink.h"

/* Like pk_cursor_take(), for items that are counted in 32 bits from here on. */
static inline const uint8_t *pk_take_items(struct pk_cursor *c, uint64_t count, size_t size,
                                           const char *field)
{
    const uint8_t *bytes = pk_cursor_take(c, count, size, field);
    if (count > UINT32_MAX)
        pk_cursor_fail(c, PK_ERR_UNSUPPORTED, PK_SAY_TOO_LARGE, c->pos,
                       "%s pass the limit of 2^32 items", field);
    return c->err ? NULL : bytes;
}

/*
 * One record's values, checked but still in the file. There a block is its size and the number of
 * kinds, and for each kind its number, its number of sites, a byte for each site, and the pairs.
 */
struct pk_value_block {
    uint32_t nsites[PK_NVALUE_KINDS];
    const uint8_t *site_sizes[PK_NVALUE_KINDS]; /* a byte per site */
    const uint8_t *pairs[PK_NVALUE_KINDS];      /* value and count, site after site */
};

bool pk_read_value_block(struct pk_cursor *c, struct pk_value_block *block);

/* Copies count pairs into a site, and moves *pairs past them. False if memory runs out. */
PK_MUST_USE bool pk_load_site(struct pk_site *site, const uint8_t **pairs, uint32_t count,
                              bool big_endian, struct pk_arena *arena);

size_t pk_value_block_nbytes(const struct pk_record *record);

/* Only a record whose sites are all empty may be written big-endian. */
void pk_write_value_block(struct pk_sink *sink, const struct pk_record *record, bool big_endian);

void pk_read_binary_ids(struct pk_cursor *c, uint64_t nbytes, bool are_padded,
                        struct pk_namer *namer, pk_name_list *ids);
size_t pk_binary_ids_nbytes(const pk_name_list *ids);
void pk_write_binary_ids(struct pk_sink *sink, const pk_name_list *ids);

#endif
