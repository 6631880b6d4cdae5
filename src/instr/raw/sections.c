#include "instr/raw/sections.h"

enum {
    BLOCK_HEADER_NBYTES = 8, /* its size, and the number of kinds */
    KIND_HEADER_NBYTES = 8,  /* the kind, and the number of sites */
    PAIR_NBYTES = 16,
};

static void read_value_kind(struct pk_cursor *c, struct pk_value_block *block)
{
    size_t start = c->pos;
    uint32_t kind = pk_cursor_u32(c, "a value kind");
    uint32_t nsites = pk_cursor_u32(c, "the number of value sites");
    if (kind >= PK_NVALUE_KINDS || block->nsites[kind]) {
        pk_cursor_malformed(c, start, "value kind is invalid: %" PRIu32 " is unknown or repeated",
                            kind);
        return;
    }
    const uint8_t *sizes =
        pk_cursor_take(c, (uint64_t)nsites + pk_padding8(nsites), 1, "the value sites");
    if (c->err)
        return;
    uint64_t npairs = 0;
    for (size_t i = 0; i < nsites; i++)
        npairs += sizes[i];
    block->nsites[kind] = nsites;
    block->site_sizes[kind] = sizes;
    block->pairs[kind] = pk_cursor_take(c, npairs, PAIR_NBYTES, "the values");
}

bool pk_read_value_block(struct pk_cursor *c, struct pk_value_block *block)
{
    *block = (struct pk_value_block){0};
    const char *usual_wording = c->truncated; /* LLVM has its own for a short value block */
    size_t start = c->pos;
    c->truncated = PK_SAY_TRUNCATED;
    uint32_t nbytes = pk_cursor_u32(c, "the value data");
    uint32_t nkinds = pk_cursor_u32(c, "the value data");
    if (nkinds > PK_NVALUE_KINDS)
        pk_cursor_malformed(c, start, "number of value profile kinds is invalid: %" PRIu32, nkinds);
    if (nbytes % 8 || nbytes < BLOCK_HEADER_NBYTES)
        pk_cursor_malformed(c, start,
                            "total size is not multiples of quardword: the value data "
                            "claims %" PRIu32 " bytes",
                            nbytes);
    c->truncated = PK_SAY_TOO_LARGE;
    size_t outer_end = pk_cursor_enter(c, nbytes - BLOCK_HEADER_NBYTES, "the value data");
    for (uint32_t i = 0; i < nkinds && !c->err; i++)
        read_value_kind(c, block);
    pk_cursor_leave(c, outer_end);
    c->truncated = usual_wording;
    return !c->err;
}

bool pk_load_site(struct pk_site *site, const uint8_t **pairs, uint32_t count, bool big_endian,
                  struct pk_arena *arena)
{
    *site = (struct pk_site){.values = pk_arena_array(arena, count, sizeof *site->values),
                             .count = count};
    for (size_t i = 0; site->values && i < count; i++, *pairs += PAIR_NBYTES)
        site->values[i] =
            (struct pk_value){pk_load64(*pairs, big_endian), pk_load64(*pairs + 8, big_endian)};
    return site->values != NULL;
}

size_t pk_value_block_nbytes(const struct pk_record *record)
{
    size_t nbytes = BLOCK_HEADER_NBYTES;
    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++)
        if (record->nsites[kind])
            nbytes += (size_t)KIND_HEADER_NBYTES + record->nsites[kind] +
                      pk_padding8(record->nsites[kind]);
    for (size_t i = 0; i < pk_record_nsites(record); i++)
        nbytes += (size_t)record->sites[i].count * PAIR_NBYTES;
    return nbytes;
}

static inline void put_u32(struct pk_sink *sink, size_t value, bool big_endian)
{
    pk_put_le(sink, big_endian ? __builtin_bswap32((uint32_t)value) : value, 4);
}

void pk_write_value_block(struct pk_sink *sink, const struct pk_record *record, bool big_endian)
{
    put_u32(sink, pk_value_block_nbytes(record), big_endian);
    put_u32(sink, pk_record_nvalue_kinds(record), big_endian);
    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++) {
        size_t nsites = record->nsites[kind];
        if (!nsites)
            continue;
        const struct pk_site *sites = pk_record_sites(record, kind);
        put_u32(sink, kind, big_endian);
        put_u32(sink, nsites, big_endian);
        for (size_t i = 0; i < nsites; i++)
            pk_put_byte(sink, (uint8_t)sites[i].count);
        pk_put_padding8(sink, nsites);
        for (size_t i = 0; i < nsites; i++) {
            for (size_t j = 0; j < sites[i].count; j++) {
                pk_put_le64(sink, sites[i].values[j].value);
                pk_put_le64(sink, sites[i].values[j].count);
            }
        }
    }
}

void pk_read_binary_ids(struct pk_cursor *c, uint64_t nbytes, bool are_padded,
                        struct pk_namer *namer, pk_name_list *ids)
{
    size_t outer_end = pk_cursor_enter(c, nbytes, "the binary ids");
    while (pk_cursor_has_more(c)) {
        size_t start = c->pos;
        uint64_t length = pk_cursor_u64(c, "the length of a binary id");
        if (!length)
            pk_cursor_malformed(c, start, "binary id length is 0");
        else if (length > c->end - c->pos)
            pk_cursor_malformed(
                c, start, "not enough data to read binary id data: it claims %" PRIu64 " bytes",
                length);
        const uint8_t *bytes = pk_cursor_take(c, length, 1, "a binary id");
        if (!bytes)
            break;
        struct pk_name *id =
            pk_intern(namer, (struct pk_text){(const char *)bytes, (size_t)length});
        pk_cursor_allocated(c, id && PK_VEC_PUSH(ids, id));
        size_t padding = pk_padding8(length);
        if (are_padded || c->end - c->pos == padding) /* some runtimes padded before it was due */
            pk_cursor_take(c, padding, 1, "the padding of a binary id");
    }
    pk_cursor_leave(c, outer_end);
}

size_t pk_binary_ids_nbytes(const pk_name_list *ids)
{
    size_t nbytes = 0;
    for (size_t i = 0; i < ids->count; i++)
        nbytes += sizeof(uint64_t) + ids->items[i]->length + pk_padding8(ids->items[i]->length);
    return nbytes;
}

void pk_write_binary_ids(struct pk_sink *sink, const pk_name_list *ids)
{
    for (size_t i = 0; i < ids->count; i++) {
        pk_put_le64(sink, ids->items[i]->length);
        pk_put(sink, ids->items[i]->text, ids->items[i]->length);
        pk_put_padding8(sink, ids->items[i]->length);
    }
}
