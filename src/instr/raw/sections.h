/* sections.h - the encodings that raw and indexed files share: values and binary ids. */
#ifndef PK_INSTR_RAW_SECTIONS_H
#define PK_INSTR_RAW_SECTIONS_H

#include "instr/profile.h"
#include "io/cursor.h"
#include "io/sink.h"

/* One record's values, checked but still in the file. */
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
void pk_write_value_block(struct pk_sink *sink, const struct pk_record *record);

void pk_read_binary_ids(struct pk_cursor *c, uint64_t nbytes, bool are_padded,
                        struct pk_namer *namer, pk_name_list *ids);
size_t pk_binary_ids_nbytes(const pk_name_list *ids);
void pk_write_binary_ids(struct pk_sink *sink, const pk_name_list *ids);

#endif
