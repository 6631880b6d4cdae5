#include "instr/raw/name_chunks.h"

#include "base/threads.h"
#include "instr/wording.h"

enum {
    NAME_SEPARATOR = 1,
    PIECE_NBYTES = 256 << 10,    /* of names, for one thread at a time */
    MAX_CACHE_NBYTES = 32 << 20, /* once it is full, new chunks are decoded at each use */
};

enum entry_state { BEING_DECODED, DECODED, UNUSABLE };

struct cache_entry {
    _Atomic enum entry_state state;
    struct pk_chunk chunk;
    size_t nbytes;
    uint8_t bytes[];
};

struct pk_stored_chunk {
    struct pk_deflated blob;
    bool is_piece;               /* of a plain chunk; its blob starts where that does */
    struct cache_entry *awaited; /* if another thread has it */
};

void pk_chunk_cache_init(struct pk_chunk_cache *cache)
{
    *cache = (struct pk_chunk_cache){0};
    pk_mutex_init(&cache->lock);
}

void pk_chunk_cache_empty(struct pk_chunk_cache *cache)
{
    pk_map_free(&cache->by_hash);
    pk_arena_free(&cache->arena);
    cache->nbytes = 0;
}

void pk_chunk_cache_free(struct pk_chunk_cache *cache)
{
    pk_chunk_cache_empty(cache);
    pk_mutex_free(&cache->lock);
}

void pk_name_decoder_free(struct pk_name_decoder *decoder)
{
    pk_inflater_free(&decoder->inflater);
    free(decoder->chunks.items);
    free(decoder->stored.items);
    free(decoder->names.items);
    pk_arena_free(&decoder->arena);
    pk_arena_free(&decoder->helped);
}

/* Names are interned in batches, so that their cache misses overlap. */
static struct pk_chunk decode(struct pk_cursor *c, const struct pk_stored_chunk *stored,
                              struct pk_name_decoder *decoder)
{
    decoder->names.count = 0;
    for (struct pk_text rest = pk_inflate(&decoder->inflater, c, stored->blob, PK_SAY_BAD_ZLIB);
         rest.length && !c->err;) {
        struct pk_text texts[PK_NAME_BATCH];
        struct pk_name *names[PK_NAME_BATCH];
        size_t count = 0;
        for (; rest.length && count < PK_NAME_BATCH; count++) {
            texts[count] = pk_text_cut(&rest, NAME_SEPARATOR);
            if (!texts[count].length)
                pk_cursor_malformed(c, stored->blob.start, "symbol name is empty");
        }
        if (!pk_cursor_allocated(c, pk_intern_batch(decoder->namer, texts, NULL, count, names) &&
                                        PK_VEC_RESERVE(&decoder->names, count)))
            break;
        for (size_t i = 0; i < count; i++)
            decoder->names.items[decoder->names.count++] =
                (struct pk_keyed){.key = names[i]->md5, .pointer = names[i]};
    }
    struct pk_chunk chunk = {.count = decoder->names.count};
    chunk.names =
        pk_arena_copy(&decoder->arena, decoder->names.items, chunk.count, sizeof *chunk.names);
    pk_cursor_allocated(c, chunk.names != NULL);
    return chunk;
}

/*
 * The entry for these bytes, or NULL if they cannot be cached. If *is_new, the caller must fill it.
 */
static struct cache_entry *look_up(struct pk_chunk_cache *cache, const uint8_t *bytes,
                                   size_t nbytes, bool *is_new)
{
    uint64_t hash = pk_hash_bytes(bytes, nbytes);
    pk_mutex_lock(&cache->lock);
    struct cache_entry *entry = (struct cache_entry *)pk_map_get(&cache->by_hash, hash);
    *is_new = !entry && cache->nbytes + nbytes < MAX_CACHE_NBYTES;
    if (*is_new) {
        cache->nbytes += sizeof *entry + nbytes;
        entry = pk_arena_alloc(&cache->arena, sizeof *entry + nbytes);
        if (entry && pk_map_add(&cache->by_hash, hash, entry)) {
            atomic_init(&entry->state, BEING_DECODED);
            entry->nbytes = nbytes;
            memcpy(entry->bytes, bytes, nbytes);
        } else {
            entry = NULL;
        }
    }
    pk_mutex_unlock(&cache->lock);
    bool is_same =
        entry && (*is_new || (entry->nbytes == nbytes && memcmp(entry->bytes, bytes, nbytes) == 0));
    return is_same ? entry : NULL;
}

/* A damaged chunk is not shared: each file that has it gets its own error. */
static void fill(struct pk_chunk_cache *cache, struct cache_entry *entry, struct pk_chunk chunk,
                 bool is_sound)
{
    pk_mutex_lock(&cache->lock);
    cache->nbytes += chunk.count * sizeof *chunk.names;
    chunk.names = is_sound
                      ? pk_arena_copy(&cache->arena, chunk.names, chunk.count, sizeof *chunk.names)
                      : NULL;
    pk_mutex_unlock(&cache->lock);
    entry->chunk = chunk;
    entry->state = chunk.names ? DECODED : UNUSABLE;
}

/* Decodes a chunk, unless the cache has it or soon will. */
static struct pk_chunk start_chunk(struct pk_cursor *c, struct pk_stored_chunk *stored,
                                   struct pk_name_decoder *decoder)
{
    bool is_new = false;
    struct cache_entry *entry = NULL;
    if (decoder->cache && !stored->is_piece)
        entry = look_up(decoder->cache, c->file->data + stored->blob.start,
                        stored->blob.end - stored->blob.start, &is_new);
    if (entry && !is_new) {
        stored->awaited = entry;
        return (struct pk_chunk){0};
    }
    struct pk_chunk chunk = decode(c, stored, decoder);
    if (entry)
        fill(decoder->cache, entry, chunk, !c->err);
    return chunk;
}

/* A long chunk that is not compressed is listed in pieces, which end with whole names. */
static void list_chunk(struct pk_cursor *c, struct pk_name_decoder *decoder)
{
    struct pk_stored_chunk rest = {.blob = pk_take_deflated(c, "the names")};
    while (!c->err && !rest.blob.packed_nbytes &&
           rest.blob.plain_nbytes > (size_t)2 * PIECE_NBYTES) {
        size_t start = rest.blob.end - (size_t)rest.blob.plain_nbytes;
        const uint8_t *last = memchr(c->file->data + start + PIECE_NBYTES, NAME_SEPARATOR,
                                     (size_t)rest.blob.plain_nbytes - PIECE_NBYTES);
        if (!last)
            break;
        rest.is_piece = true;
        struct pk_stored_chunk piece = rest;
        piece.blob.end = (size_t)(last + 1 - c->file->data);
        piece.blob.plain_nbytes = piece.blob.end - start;
        rest.blob.plain_nbytes -= piece.blob.plain_nbytes;
        pk_cursor_allocated(c, PK_VEC_PUSH(&decoder->stored, piece));
    }
    if (!c->err)
        pk_cursor_allocated(c, PK_VEC_PUSH(&decoder->stored, rest));
}

struct decoding {
    struct pk_cursor c;
    struct pk_name_decoder *owner;
    struct pk_name_decoder *helpers; /* for each thread but the first */
};

static struct pk_error *start_chunks(void *context, unsigned thread, struct pk_range range)
{
    const struct decoding *d = context;
    struct pk_name_decoder *owner = d->owner;
    struct pk_name_decoder *decoder = thread ? &d->helpers[thread] : owner;
    if (thread && !decoder->namer)
        *decoder = (struct pk_name_decoder){.namer = pk_another_namer(owner->namer),
                                            .cache = owner->cache};
    struct pk_cursor c = d->c;
    pk_cursor_allocated(&c, decoder->namer != NULL);
    for (size_t i = range.start; i < range.end && !c.err; i++)
        owner->chunks.items[i] = start_chunk(&c, &owner->stored.items[i], decoder);
    return c.err;
}

static void start_all(struct pk_cursor *c, struct pk_name_decoder *decoder)
{
    size_t count = decoder->stored.count;
    uint64_t nbytes = 0;
    for (size_t i = 0; i < count; i++)
        nbytes += PK_MIN(decoder->stored.items[i].blob.plain_nbytes, PIECE_NBYTES);
    size_t npieces = (size_t)(nbytes / PIECE_NBYTES) + 1;
    unsigned nthreads = pk_threads_for_parts(PK_MAX(decoder->nthreads, 1), npieces / 4);
    struct decoding d = {.c = *c, .owner = decoder, .helpers = calloc(nthreads, sizeof *d.helpers)};
    if (pk_cursor_allocated(c, d.helpers && PK_VEC_RESERVE(&decoder->chunks, count)))
        c->err = pk_for_ranges(nthreads, count, count / npieces + 1, start_chunks, &d);
    decoder->chunks.count = c->err ? 0 : count;
    for (unsigned i = 1; d.helpers && i < nthreads; i++) {
        pk_arena_adopt(&decoder->helped, &d.helpers[i].arena);
        pk_namer_release(d.helpers[i].namer);
        pk_name_decoder_free(&d.helpers[i]);
    }
    free(d.helpers);
}

/*
 * Threads first decode the chunks that no other has taken, and only then wait for the rest. So
 * those with the same chunks share the work, and none waits while it holds one.
 */
bool pk_read_chunks(struct pk_cursor *c, uint64_t nbytes, struct pk_name_decoder *decoder)
{
    decoder->chunks.count = decoder->stored.count = 0;
    pk_arena_reset(&decoder->arena);
    pk_arena_free(&decoder->helped);
    size_t outer_end = pk_cursor_enter(c, nbytes, "the names");
    if (!c->err) {
        struct pk_cursor listing = *c;
        /* A linker may pad before any chunk. */
        for (pk_cursor_skip_zeros(&listing); pk_cursor_has_more(&listing);
             pk_cursor_skip_zeros(&listing))
            list_chunk(&listing, decoder);
        start_all(c, decoder);
        if (c->err) /* it lies before the end of the list */
            pk_error_free(listing.err);
        else
            c->err = listing.err;
    }
    pk_cursor_leave(c, outer_end);

    for (size_t i = 0; i < decoder->chunks.count && !c->err; i++) {
        const struct pk_stored_chunk *stored = &decoder->stored.items[i];
        if (!stored->awaited)
            continue;
        while (stored->awaited->state == BEING_DECODED)
            pk_yield();
        decoder->chunks.items[i] =
            stored->awaited->state == DECODED ? stored->awaited->chunk : decode(c, stored, decoder);
    }
    return !c->err;
}

void pk_read_names(struct pk_cursor *c, uint64_t nbytes, struct pk_name_decoder *decoder,
                   pk_name_list *names)
{
    pk_read_chunks(c, nbytes, decoder);
    for (size_t i = 0; i < decoder->chunks.count; i++)
        for (size_t j = 0; j < decoder->chunks.items[i].count && !c->err; j++)
            pk_cursor_allocated(c, PK_VEC_PUSH(names, decoder->chunks.items[i].names[j].pointer));
}

bool pk_write_names(struct pk_sink *sink, const pk_name_list *names)
{
    if (!names->count)
        return true;
    struct pk_sink plain = PK_MEMORY_SINK;
    for (size_t i = 0; i < names->count; i++) {
        if (i)
            pk_put_byte(&plain, NAME_SEPARATOR);
        pk_put(&plain, names->items[i]->text, names->items[i]->length);
    }
    bool ok = !plain.errnum && pk_put_deflated(sink, plain.buffer, plain.used);
    pk_sink_free(&plain);
    return ok;
}
