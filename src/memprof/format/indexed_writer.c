/* The section is built in memory, so sizes and offsets are written as zeros and patched later. */
#include "base/llvm/chains.h"
#include "memprof/format/indexed.h"
#include "memprof/format/stack_array.h"
#include "memprof/wording.h"

enum { MAX_HEADER_NOFFSETS = 5 };

struct writer {
    const struct pk_heap_profile *profile;
    const struct pk_heap_format *format;
    struct pk_sink *sink;
    uint64_t start; /* of the section in the file */
    struct pk_stack_array array;
    struct pk_arena arena;
    struct pk_error *err;
};

static uint64_t here(const struct writer *w)
{
    return w->start + w->sink->used;
}

static void patch(const struct writer *w, uint64_t offset, uint64_t value)
{
    if (!w->sink->errnum)
        pk_store_le64(w->sink->buffer + (offset - w->start), value);
}

/* The items of a hash table, by their index. */
struct table {
    size_t count;
    uint64_t (*key_of)(const struct writer *w, size_t index);
    void (*put_data)(const struct writer *w, size_t index);
    bool omits_key_size;
};

static void put_entry(const struct writer *w, const struct table *table, uint64_t key, size_t index)
{
    pk_put_le64(w->sink, key); /* as its own hash */
    if (!table->omits_key_size)
        pk_put_le64(w->sink, sizeof key);
    uint64_t size_at = here(w);
    pk_put_le64(w->sink, 0);
    pk_put_le64(w->sink, key);
    uint64_t data_at = here(w);
    table->put_data(w, index);
    patch(w, size_at, here(w) - data_at);
}

/* Writes the chains, and then the buckets, whose offset it returns. */
static uint64_t put_table(struct writer *w, struct table table)
{
    struct pk_chains chains;
    uint64_t *keys = pk_arena_array(&w->arena, table.count, sizeof *keys);
    for (size_t i = 0; keys && i < table.count; i++)
        keys[i] = table.key_of(w, i);
    uint64_t *offsets = keys && pk_llvm_chains(&chains, keys, table.count, &w->arena)
                            ? pk_arena_zeros(&w->arena, chains.nbuckets, sizeof *offsets)
                            : NULL;
    if (!offsets) {
        w->err = w->err ? w->err : pk_error_nomem();
        return 0;
    }
    for (size_t bucket = 0; bucket < chains.nbuckets; bucket++) {
        size_t length = 0;
        for (uint32_t i = chains.heads[bucket]; i != PK_END_OF_CHAIN; i = chains.next[i])
            length++;
        if (length > UINT16_MAX && !w->err)
            w->err = pk_errorf(PK_ERR_UNSUPPORTED, PK_SAY_TOO_LARGE ": %zu ids share a hash chain",
                               length);
        if (!length)
            continue;
        offsets[bucket] = here(w);
        pk_put_le(w->sink, length, 2);
        for (uint32_t i = chains.heads[bucket]; i != PK_END_OF_CHAIN; i = chains.next[i])
            put_entry(w, &table, keys[i], i);
    }
    pk_put_padding8(w->sink, here(w));
    uint64_t buckets_at = here(w);
    pk_put_le64(w->sink, chains.nbuckets);
    pk_put_le64(w->sink, table.count);
    for (size_t bucket = 0; bucket < chains.nbuckets; bucket++)
        pk_put_le64(w->sink, offsets[bucket]);
    return buckets_at;
}

/* Readers only look these up, so any distinct numbers will do; scrambling keeps them distinct. */
static uint64_t stack_key(const struct writer *w, size_t index)
{
    (void)w;
    return pk_scramble(index + 1);
}

static void put_frame_ids(const struct writer *w, const struct pk_heap_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        pk_put_le64(w->sink, w->array.uses[stack->frames[i]].id);
}

static void put_stack_reference(const struct writer *w, const struct pk_heap_stack *stack)
{
    switch (w->format->stacks) {
    case PK_STACKS_IN_RECORDS:
        pk_put_le64(w->sink, stack->depth);
        put_frame_ids(w, stack);
        break;
    case PK_STACKS_IN_TABLE:
        pk_put_le64(w->sink, stack_key(w, w->array.places[stack->number] - 1));
        break;
    case PK_STACKS_IN_ARRAY:
        pk_put_le(w->sink, w->array.words.count - 1 - w->array.starts[stack->number], 4);
        break;
    }
}

/* The section's schema may lack fields that the allocation has, or have others, which are 0. */
static void put_allocation(const struct writer *w, const struct pk_allocation *allocation)
{
    put_stack_reference(w, allocation->stack);
    const uint64_t *next = allocation->values;
    for (uint32_t fields = w->profile->schema | allocation->schema; fields;) {
        unsigned field = pk_take_field(&fields);
        uint64_t value = allocation->schema >> field & 1 ? *next++ : 0;
        if (!(w->profile->schema >> field & 1))
            continue;
        if (pk_heap_fields[field].nbytes == 8)
            pk_put_le64(w->sink, value);
        else
            pk_put_le(w->sink, value, 4);
    }
}

static uint64_t function_key(const struct writer *w, size_t index)
{
    return w->profile->functions.items[index]->id;
}

static void put_function(const struct writer *w, size_t index)
{
    const struct pk_heap_function *function = w->profile->functions.items[index];
    pk_put_le64(w->sink, function->allocations.count);
    for (size_t i = 0; i < function->allocations.count; i++) {
        pk_prefetch_allocations(function, i);
        put_allocation(w, function->allocations.items[i]);
    }
    pk_put_le64(w->sink, function->call_sites.count);
    for (size_t i = 0; i < function->call_sites.count; i++) {
        const struct pk_heap_call_site *site = function->call_sites.items[i];
        put_stack_reference(w, site->stack);
        if (!w->format->has_extras)
            continue;
        pk_put_le64(w->sink, site->callees.count);
        for (size_t j = 0; j < site->callees.count; j++)
            pk_put_le64(w->sink, site->callees.items[j]);
    }
}

static uint64_t put_functions(struct writer *w)
{
    return put_table(w, (struct table){w->profile->functions.count, function_key, put_function});
}

static uint64_t frame_key(const struct writer *w, size_t index)
{
    return ((const struct pk_frame_use *)w->array.frames.items[index].pointer)->id;
}

static void put_frame(const struct writer *w, size_t index)
{
    uint8_t bytes[PK_FRAME_NBYTES];
    pk_encode_frame(((const struct pk_frame_use *)w->array.frames.items[index].pointer)->frame,
                    bytes);
    pk_put(w->sink, bytes, sizeof bytes);
}

static void put_stack(const struct writer *w, size_t index)
{
    put_frame_ids(w, w->array.stacks.items[index].pointer);
}

/* These two fill in the header's offsets, in its order. */
static void put_with_tables(struct writer *w, uint64_t *offsets)
{
    *offsets++ = put_functions(w);
    *offsets++ = here(w);
    *offsets++ = put_table(w, (struct table){w->array.frames.count, frame_key, put_frame});
    if (w->format->stacks != PK_STACKS_IN_TABLE)
        return;
    *offsets++ = here(w);
    *offsets = put_table(
        w, (struct table){w->array.stacks.count, stack_key, put_stack, .omits_key_size = true});
}

static void put_with_arrays(struct writer *w, uint64_t *offsets)
{
    for (size_t i = 0; i < w->array.frames.count; i++)
        put_frame(w, i);
    *offsets++ = here(w);
    for (size_t i = w->array.words.count; i-- > 0;)
        pk_put_le(w->sink, w->array.words.items[i], 4);
    *offsets++ = here(w);
    *offsets++ = put_functions(w);
    if (!w->format->has_extras || !pk_has_data_accesses(&w->profile->data))
        return;
    *offsets = here(w);
    if (!pk_write_data_accesses(w->sink, &w->profile->data) && !w->err)
        w->err = pk_error_nomem();
}

static void put_section(struct writer *w)
{
    uint64_t offsets[MAX_HEADER_NOFFSETS] = {0};
    size_t noffsets =
        w->format->stacks == PK_STACKS_IN_TABLE ? MAX_HEADER_NOFFSETS : 3U + w->format->has_extras;
    if (w->format->states_version)
        pk_put_le64(w->sink, w->format->version);
    uint64_t offsets_at = here(w);
    pk_put(w->sink, offsets, noffsets * sizeof *offsets);
    if (w->format->has_extras) {
        uint64_t words[PK_HEAP_SUMMARY_NFIELDS];
        memcpy(words, &w->profile->summary, sizeof words);
        pk_put_le(w->sink, PK_HEAP_SUMMARY_NFIELDS, 4);
        for (size_t i = 0; i < PK_HEAP_SUMMARY_NFIELDS; i++)
            pk_put_le64(w->sink, words[i]);
    }
    pk_put_le64(w->sink, (uint64_t)__builtin_popcount(w->profile->schema));
    for (uint32_t schema = w->profile->schema; schema;)
        pk_put_le64(w->sink, pk_take_field(&schema));
    (w->format->stacks == PK_STACKS_IN_ARRAY ? put_with_arrays : put_with_tables)(w, offsets);
    for (size_t i = 0; i < noffsets; i++)
        patch(w, offsets_at + i * sizeof *offsets, offsets[i]);
}

struct pk_error *pk_write_heap_section(const struct pk_heap_profile *profile,
                                       const struct pk_heap_stacks *stacks, uint64_t offset,
                                       struct pk_sink *sink)
{
    struct writer w = {.profile = profile,
                       .format = pk_heap_format(profile->version),
                       .sink = sink,
                       .start = offset};
    if (!pk_gather_stacks(&w.array, profile, stacks))
        w.err = pk_error_nomem();
    else if (w.format->stacks == PK_STACKS_IN_ARRAY)
        w.err = pk_encode_stacks(&w.array, stacks);
    if (!w.err)
        put_section(&w);
    pk_stack_array_free(&w.array);
    pk_arena_free(&w.arena);
    return w.err || !sink->errnum ? w.err : pk_error_nomem();
}
