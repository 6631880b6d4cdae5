#include "memprof/format/table_writer.h"

#include "base/llvm/chains.h"
#include "io/ordered.h"
#include "memprof/wording.h"

enum { RANGE_NENTRIES = 256, PIECE_NBYTES = 320 << 10, CHAIN_HEADER_NBYTES = 2 };

struct pk_heap_table_place {
    uint32_t index;
    uint32_t chain_length; /* for the first of a chain; else 0 */
};

static struct pk_error *measure(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct pk_heap_table *table = context;
    for (size_t i = range.start; i < range.end; i++) {
        table->keys[i] = table->kind->key_of(table->context, i);
        table->sizes[i] = table->kind->size_of(table->context, i);
    }
    return NULL;
}

/*
 * Advances chains_end. Every PIECE_NBYTES a piece ends, as near as items of equal size would allow.
 */
static bool lay_out_entry(struct pk_heap_table *table, size_t place)
{
    struct pk_heap_entry_size size = table->sizes[table->places[place].index];
    table->chains_end += table->kind->omits_key_size ? 24 : 32;
    uint64_t start = table->chains_end - table->chains_at;
    table->chains_end += size.nbytes;
    for (uint64_t due; (due = table->cuts.count * PIECE_NBYTES) < start + size.nbytes;) {
        size_t item = due <= start ? 0 : (size_t)((due - start) / (size.nbytes / size.nitems + 1));
        if (!PK_VEC_PUSH(&table->cuts, (struct pk_heap_table_cut){.place = place, .item = item}))
            return false;
    }
    return true;
}

static struct pk_error *lay_out(struct pk_heap_table *table, const struct pk_chains *chains)
{
    size_t place = 0;
    for (size_t bucket = 0; bucket < chains->nbuckets; bucket++) {
        if (chains->heads[bucket] == PK_END_OF_CHAIN)
            continue;
        table->buckets[bucket] = table->chains_end;
        table->chains_end += CHAIN_HEADER_NBYTES;
        size_t first = place;
        for (uint32_t i = chains->heads[bucket]; i != PK_END_OF_CHAIN; i = chains->next[i]) {
            table->places[place] = (struct pk_heap_table_place){.index = i};
            if (!lay_out_entry(table, place++))
                return pk_error_nomem();
        }
        if (place - first > UINT16_MAX)
            return pk_errorf(PK_ERR_UNSUPPORTED, PK_SAY_TOO_LARGE ": %zu ids share a hash chain",
                             place - first);
        table->places[first].chain_length = (uint32_t)(place - first);
    }
    return PK_VEC_PUSH(&table->cuts, (struct pk_heap_table_cut){.place = place}) ? NULL
                                                                                 : pk_error_nomem();
}

struct pk_error *pk_plan_heap_table(struct pk_heap_table *table, unsigned nthreads, uint64_t offset)
{
    table->keys = pk_arena_array(&table->arena, table->count, sizeof *table->keys);
    table->sizes = pk_arena_array(&table->arena, table->count, sizeof *table->sizes);
    table->places = pk_arena_array(&table->arena, table->count, sizeof *table->places);
    if (!table->keys || !table->sizes || !table->places)
        return pk_error_nomem();
    pk_for_ranges(nthreads, table->count, RANGE_NENTRIES, measure, table);
    struct pk_chains chains;
    if (!pk_llvm_chains(&chains, table->keys, table->count, &table->arena))
        return pk_error_nomem();
    table->nbuckets = chains.nbuckets;
    table->buckets = pk_arena_zeros(&table->arena, table->nbuckets, sizeof *table->buckets);
    if (!table->buckets)
        return pk_error_nomem();

    table->chains_at = table->chains_end = offset;
    struct pk_error *err = lay_out(table, &chains);
    table->buckets_at = table->chains_end + pk_padding8(table->chains_end);
    table->end = table->buckets_at + 16 + (uint64_t)table->nbuckets * 8;
    return err;
}

static void put_heading(const struct pk_heap_table *table, struct pk_heap_table_place place,
                        struct pk_sink *sink)
{
    uint64_t key = table->keys[place.index];
    if (place.chain_length)
        pk_put_le(sink, place.chain_length, CHAIN_HEADER_NBYTES);
    pk_put_le64(sink, key); /* as its own hash */
    if (!table->kind->omits_key_size)
        pk_put_le64(sink, sizeof key);
    pk_put_le64(sink, table->sizes[place.index].nbytes);
    pk_put_le64(sink, key);
}

static struct pk_error *make_piece(void *context, struct pk_piece *piece)
{
    const struct pk_heap_table *table = context;
    struct pk_heap_table_cut start = table->cuts.items[piece->index];
    struct pk_heap_table_cut end = table->cuts.items[piece->index + 1];
    for (size_t i = start.place; i < end.place + (end.item > 0); i++) {
        struct pk_range items = {.index = table->places[i].index,
                                 .start = i == start.place ? start.item : 0};
        items.end = i == end.place ? end.item : table->sizes[items.index].nitems;
        if (!items.start)
            put_heading(table, table->places[i], &piece->sink);
        table->kind->put_items(table->context, items, &piece->sink);
    }
    return NULL;
}

struct pk_error *pk_write_heap_table(const struct pk_heap_table *table, unsigned nthreads,
                                     struct pk_sink *sink)
{
    struct pk_error *err =
        pk_write_in_order(sink, nthreads, table->cuts.count - 1, make_piece, (void *)table);
    if (err)
        return err;
    pk_put_padding8(sink, table->chains_end);
    pk_put_le64(sink, table->nbuckets);
    pk_put_le64(sink, table->count);
    for (size_t i = 0; i < table->nbuckets; i++)
        pk_put_le64(sink, table->buckets[i]);
    return NULL;
}

void pk_heap_table_free(struct pk_heap_table *table)
{
    free(table->cuts.items);
    pk_arena_free(&table->arena);
}
