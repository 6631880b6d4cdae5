/*
 * A compiler looks functions up in the hash table. We want them all, so we read its chains from
 * start to end: see read_functions(). An entry of a chain is a name and the records that have it.
 *
 * Two things make that fast. Entries wait in batches, so that the cache misses of looking their
 * names up overlap. And the commonest kind of entry skips the cursor: see find_if_plain().
 */
#include "instr/format/indexed.h"

struct reader {
    struct pk_cursor c;
    const struct pk_indexed_format *format;
    struct pk_name_decoder *decoder;
    struct pk_instr_profile *profile;
    struct pk_chain_reading how;
    size_t released;  /* of the file */
    uint32_t ordinal; /* of the next record in its entry */
};

static void skip_summary(struct pk_cursor *c)
{
    uint64_t nfields = pk_cursor_u64(c, "the summary");
    uint64_t ncutoffs = pk_cursor_u64(c, "the summary");
    pk_cursor_take(c, nfields, 8, "the summary");
    pk_cursor_take(c, ncutoffs, (size_t)PK_SUMMARY_CUTOFF_NWORDS * 8, "the summary");
}

static bool read_header(struct pk_cursor *c, struct pk_indexed_header *header,
                        struct pk_instr_profile *profile)
{
    pk_cursor_u64(c, "the header"); /* the magic number */
    uint64_t version_word = pk_cursor_u64(c, "the header");
    const struct pk_indexed_format *format = header->format =
        pk_indexed_format((uint32_t)version_word);
    if (!format) {
        pk_cursor_fail(c, PK_ERR_UNSUPPORTED, PK_SAY_INDEXED_VERSION, 8,
                       "the file has indexed version %" PRIu32 "; this profkit reads %d to %d",
                       (uint32_t)version_word, PK_OLDEST_INDEXED, PK_NEWEST_INDEXED);
        return false;
    }
    uint16_t flags = (uint16_t)(version_word >> PK_FLAG_SHIFT & ~(unsigned)PK_FLAG_DEBUG_INFO);
    profile->origin = (struct pk_origin){PK_ENCODING_INDEXED, format->version, flags};
    profile->shown_version = format->version;

    pk_cursor_u64(c, "the header"); /* unused */
    uint64_t hash_type = pk_cursor_u64(c, "the header");
    if (hash_type)
        pk_cursor_fail(c, PK_ERR_UNSUPPORTED, PK_SAY_HASH_TYPE, c->pos - 8,
                       "%" PRIu64 " is not 0, for MD5", hash_type);
    header->table_at = pk_cursor_u64(c, "the header");
    profile->heap_offset = format->has_memprof ? pk_cursor_u64(c, "the header") : 0;
    header->binary_ids_at = format->has_binary_ids ? pk_cursor_u64(c, "the header") : 0;
    header->traces_at = format->has_traces ? pk_cursor_u64(c, "the header") : 0;
    header->vtable_names_at = format->has_vtable_names ? pk_cursor_u64(c, "the header") : 0;
    if (format->has_summary)
        skip_summary(c);
    if (format->has_summary && flags & PK_FLAG_CONTEXT_SENSITIVE)
        skip_summary(c);
    header->chains_at = c->pos;
    return !c->err;
}

static inline void load_counts(struct reader *r, struct pk_record *record, const uint8_t *bytes,
                               size_t count)
{
    uint64_t *counts = pk_arena_array(&r->profile->arena, count, sizeof *counts);
    pk_cursor_allocated(&r->c, counts != NULL);
    if (!counts)
        return;
    for (size_t i = 0; i < count; i++)
        counts[i] = pk_load_le64(bytes + i * 8);
    record->counts = counts;
    record->ncounts = (uint32_t)count;
}

static void read_counts(struct reader *r, struct pk_record *record)
{
    struct pk_cursor *c = &r->c;
    uint64_t count = r->format->has_counter_count ? pk_cursor_u64(c, "the number of counters")
                                                  : (c->end - c->pos) / 8;
    if (!count)
        pk_cursor_malformed(c, c->pos, "number of counters is zero");
    const uint8_t *bytes = pk_take_items(c, count, 8, "the counters");
    if (bytes)
        load_counts(r, record, bytes, (size_t)count);
}

/* A count, and that many bytes, each stride bytes after the last. */
static inline uint8_t *read_bytes(struct reader *r, size_t stride, uint32_t *nbytes,
                                  const char *field)
{
    struct pk_cursor *c = &r->c;
    uint64_t count = pk_cursor_u64(c, field);
    const uint8_t *stored = count ? pk_take_items(c, count, stride, field) : NULL;
    if (!stored)
        return NULL;
    pk_cursor_take(c, pk_padding8(count * stride), 1, field);
    uint8_t *bytes = pk_arena_alloc(&r->profile->arena, (size_t)count);
    pk_cursor_allocated(c, bytes != NULL);
    if (!bytes)
        return NULL;
    for (size_t i = 0; i < count; i++)
        bytes[i] = stored[i * stride];
    *nbytes = (uint32_t)count;
    return bytes;
}

static void read_values(struct reader *r, struct pk_record *record)
{
    struct pk_cursor *c = &r->c;
    struct pk_value_block block;
    if (!pk_read_value_block(c, &block))
        return;
    memcpy(record->nsites, block.nsites, sizeof record->nsites);
    struct pk_arena *arena = &r->profile->arena;
    struct pk_site *site = record->sites =
        pk_arena_array(arena, pk_record_nsites(record), sizeof *record->sites);
    bool ok = site != NULL;
    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++)
        for (size_t i = 0; ok && i < block.nsites[kind]; i++)
            ok = pk_load_site(site++, &block.pairs[kind], block.site_sizes[kind][i], false, arena);
    pk_cursor_allocated(c, ok);
}

/* The caller has made room for it. */
static struct pk_record *new_record(struct reader *r, struct pk_name *name, uint64_t hash)
{
    struct pk_record *record = &r->profile->records.items[r->profile->records.count++];
    *record = (struct pk_record){.name = name, .hash = hash, .ordinal = r->ordinal++};
    return record;
}

static void read_record(struct reader *r, struct pk_name *name)
{
    if (!pk_cursor_allocated(&r->c, PK_VEC_RESERVE(&r->profile->records, 1)))
        return;
    struct pk_record *record = new_record(r, name, pk_cursor_u64(&r->c, "the function's hash"));
    read_counts(r, record);
    if (r->format->bitmaps != PK_NO_BITMAPS)
        record->bitmap = read_bytes(r, r->format->bitmaps == PK_BITMAP_PACKED ? 1 : 8,
                                    &record->bitmap_nbytes, "the bitmap");
    if (r->format->has_uniformity)
        record->uniformity = read_bytes(r, 1, &record->uniformity_nbytes, "the uniformity bits");
    if (r->format->nvalue_kinds)
        read_values(r, record);
}

/*
 * Nearly every function is one record with counters alone, which a few comparisons prove sound:
 * a hash, a count, the counters, a zero size for each kind of bits, and an empty value block.
 */
static inline bool find_if_plain(const struct pk_indexed_format *format, const uint8_t *data,
                                 size_t nbytes, struct pk_plain_function *function)
{
    const uint64_t empty_value_block = 8;
    size_t nwords = nbytes / 8;
    size_t nbit_sizes = (size_t)(format->bitmaps != PK_NO_BITMAPS) + format->has_uniformity;
    size_t nfixed = 3 + nbit_sizes;
    if (nbytes % 8 || nwords <= nfixed || nwords > UINT32_MAX || !format->nvalue_kinds ||
        pk_load_le64(data + 8) != nwords - nfixed ||
        pk_load_le64(data + nbytes - 8) != empty_value_block)
        return false;
    for (size_t i = 0; i < nbit_sizes; i++)
        if (pk_load_le64(data + nbytes - 16 - i * 8))
            return false;
    function->hash = pk_load_le64(data);
    function->counts = data + 16;
    function->ncounts = (uint32_t)(nwords - nfixed);
    return true;
}

/* Entries whose names are yet to be looked up. */
struct batch {
    size_t count;
    struct pk_text texts[PK_NAME_BATCH];
    uint64_t md5s[PK_NAME_BATCH];
    struct entry {
        size_t start, data_at, end;
    } entries[PK_NAME_BATCH];
};

static void read_entry(struct reader *r, const struct entry *entry, uint64_t md5,
                       struct pk_name *name)
{
    struct pk_cursor *c = &r->c;
    r->ordinal = 0;
    struct pk_plain_function plain;
    if (name->md5 == md5 && find_if_plain(r->format, c->file->data + entry->data_at,
                                          entry->end - entry->data_at, &plain)) {
        if (pk_cursor_allocated(c, PK_VEC_RESERVE(&r->profile->records, 1)))
            load_counts(r, new_record(r, name, plain.hash), plain.counts, plain.ncounts);
        return;
    }

    c->function = name;
    if (name->md5 != md5)
        pk_cursor_malformed(c, entry->start, "the name does not match the MD5 stored with it");
    if (entry->data_at == entry->end)
        pk_cursor_malformed(c, entry->start, "profile data is empty");
    c->pos = entry->data_at;
    size_t outer_end = pk_cursor_enter(c, entry->end - entry->data_at, "the function's records");
    while (pk_cursor_has_more(c))
        read_record(r, name);
    pk_cursor_leave(c, outer_end);
    c->function = NULL;
}

static void read_batch(struct reader *r, struct batch *batch)
{
    struct pk_name *names[PK_NAME_BATCH];
    size_t resume = r->c.pos;
    bool ok = pk_cursor_allocated(
        &r->c, pk_intern_batch(r->decoder->namer, batch->texts, batch->md5s, batch->count, names));
    for (size_t i = 0; ok && i < batch->count; i++)
        read_entry(r, &batch->entries[i], batch->md5s[i], names[i]);
    batch->count = 0;
    r->c.pos = resume;
    pk_file_release(r->c.file, &r->released, resume);
}

static inline void add_to_batch(struct reader *r, struct batch *batch)
{
    struct pk_cursor *c = &r->c;
    struct entry entry = {.start = c->pos};
    const uint8_t *header = pk_cursor_take(c, 3, 8, "a function's entry");
    if (!header)
        return;
    struct pk_plain_function function = {.md5 = pk_load_le64(header)};
    function.name = pk_cursor_text(c, pk_load_le64(header + 8), "a function's name");
    entry.data_at = c->pos;
    const uint8_t *data = pk_cursor_take(c, pk_load_le64(header + 16), 1, "a function's records");
    if (!data)
        return;
    entry.end = c->pos;
    if (r->how.take && find_if_plain(r->format, data, entry.end - entry.data_at, &function) &&
        r->how.take(r->how.context, &function))
        return;
    if (c->file->is_mapped)
        pk_cursor_read_ahead(c, entry.end - entry.start);

    batch->md5s[batch->count] = function.md5;
    batch->texts[batch->count] = function.name;
    batch->entries[batch->count++] = entry;
    if (batch->count == PK_NAME_BATCH)
        read_batch(r, batch);
}

/* The chains lie one after another before the table, so reading them all needs only its count. */
static void read_functions(struct reader *r, uint64_t table_at)
{
    struct pk_cursor *c = &r->c;
    size_t chains_at = c->pos;
    if (table_at < chains_at)
        pk_cursor_malformed(c, chains_at, "the hash table is said to lie inside the header");
    pk_cursor_seek(c, table_at, "the hash table");
    uint64_t nbuckets = pk_cursor_u64(c, "the hash table");
    uint64_t nfunctions = pk_cursor_u64(c, "the hash table");
    if (!pk_cursor_take(c, nbuckets, 8, "the hash table"))
        return;

    c->pos = chains_at;
    size_t outer_end = pk_cursor_enter(c, table_at - chains_at, "the functions");
    const size_t smallest_entry_nbytes = 40;
    size_t nexpected = (size_t)PK_MIN(nfunctions, (c->end - c->pos) / smallest_entry_nbytes);
    pk_names_expect(r->decoder->namer, nexpected);
    pk_cursor_allocated(c, PK_VEC_RESERVE(&r->profile->records, nexpected));
    uint64_t nread = 0;
    struct batch batch = {0};
    while (nread < nfunctions && !c->err)
        for (unsigned n = pk_cursor_u16(c, "a hash chain"); n && !c->err; n--, nread++)
            add_to_batch(r, &batch);
    read_batch(r, &batch);
    if (nread != nfunctions || c->end - c->pos >= 8)
        pk_cursor_malformed(c, c->pos,
                            "the file has more functions than the %" PRIu64
                            " that its hash table counts",
                            nfunctions);
    pk_cursor_leave(c, outer_end);
}

static void read_traces(struct pk_cursor *c, struct pk_traces *traces)
{
    uint64_t ntraces = pk_cursor_u64(c, "the traces");
    traces->nseen = pk_cursor_u64(c, "the traces");
    for (uint64_t i = 0; i < ntraces && !c->err; i++) {
        struct pk_trace header = {.weight = pk_cursor_u64(c, "a trace")};
        uint64_t length = pk_cursor_u64(c, "a trace");
        const uint8_t *md5s = pk_cursor_take(c, length, 8, "a trace");
        if (!md5s || !pk_cursor_allocated(c, PK_VEC_PUSH(&traces->list, header)))
            return;
        struct pk_trace *trace = &traces->list.items[traces->list.count - 1];
        for (size_t j = 0; j < length && !c->err; j++)
            pk_cursor_allocated(c, PK_VEC_PUSH(&trace->md5s, pk_load_le64(md5s + j * 8)));
    }
}

static void read_extras(struct reader *r, const struct pk_indexed_header *header)
{
    struct pk_cursor *c = &r->c;
    struct pk_extras *extras = &r->profile->extras;
    if (r->format->has_binary_ids) {
        pk_cursor_seek(c, header->binary_ids_at - c->file->origin, "the binary ids");
        uint64_t nbytes = pk_cursor_u64(c, "the binary ids");
        pk_read_binary_ids(c, nbytes, true, r->decoder->namer, &extras->binary_ids);
    }
    if (r->format->has_vtable_names) {
        pk_cursor_seek(c, header->vtable_names_at - c->file->origin, "the vtable names");
        uint64_t nbytes = pk_cursor_u64(c, "the vtable names");
        pk_read_names(c, nbytes, r->decoder, &extras->vtable_names);
        pk_cursor_take(c, pk_padding8(nbytes), 1, "the padding of the vtable names");
    }
    if (r->format->has_traces && r->profile->origin.flags & PK_FLAG_TEMPORAL) {
        pk_cursor_seek(c, header->traces_at - c->file->origin, "the traces");
        read_traces(c, &extras->traces);
    }
}

static struct pk_cursor cursor_of(const struct pk_file *file)
{
    return pk_cursor_of(file, PK_SAY_MALFORMED, PK_SAY_TRUNCATED);
}

struct pk_error *pk_indexed_read(const struct pk_file *file, struct pk_name_decoder *decoder,
                                 struct pk_instr_profile *profile)
{
    struct reader r = {.c = cursor_of(file), .decoder = decoder, .profile = profile};
    struct pk_indexed_header header;
    if (read_header(&r.c, &header, profile)) {
        r.format = header.format;
        read_functions(&r, header.table_at);
        read_extras(&r, &header);
    }
    return r.c.err;
}

struct pk_error *pk_indexed_read_header(const struct pk_file *piece,
                                        struct pk_indexed_header *header,
                                        struct pk_instr_profile *profile)
{
    struct pk_cursor c = cursor_of(piece);
    read_header(&c, header, profile);
    return c.err;
}

struct pk_error *pk_indexed_read_chains(const struct pk_file *piece,
                                        const struct pk_indexed_header *header,
                                        struct pk_name_decoder *decoder,
                                        struct pk_instr_profile *profile,
                                        struct pk_chain_reading *how)
{
    struct reader r = {.c = cursor_of(piece),
                       .format = header->format,
                       .decoder = decoder,
                       .profile = profile,
                       .how = *how};
    struct pk_cursor *c = &r.c;
    size_t max_padding = piece->origin + piece->size == header->table_at ? 7 : 0;
    struct batch batch = {0};
    while (!c->err && c->end - c->pos > max_padding) {
        unsigned length = pk_cursor_u16(c, "a hash chain");
        if (!length)
            pk_cursor_malformed(c, c->pos, "a hash chain is empty");
        for (how->nfunctions += length; length && !c->err; length--)
            add_to_batch(&r, &batch);
    }
    read_batch(&r, &batch);
    return c->err;
}

struct pk_error *pk_indexed_read_extras(const struct pk_file *piece,
                                        const struct pk_indexed_header *header,
                                        struct pk_name_decoder *decoder,
                                        struct pk_instr_profile *profile)
{
    struct reader r = {
        .c = cursor_of(piece), .format = header->format, .decoder = decoder, .profile = profile};
    read_extras(&r, header);
    return r.c.err;
}
