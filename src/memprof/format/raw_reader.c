/* raw_reader.c - from stacks of addresses to functions with allocations and call sites. */
#include "memprof/format/raw_dumps.h"
#include "memprof/wording.h"

struct address {
    struct pk_heap_address query;
    uint32_t number;
    bool was_innermost, was_outer; /* in some stack */
};

/* The first time that an address is found innermost in a stack, or further out. */
struct sighting {
    const struct address *address;
    bool is_innermost;
};

struct builder {
    struct pk_cursor c;
    const struct pk_heap_reader *reader;
    struct pk_heap_profile *profile;
    struct pk_raw_dumps dumps;
    struct pk_map by_address;
    PK_VEC(struct pk_heap_address *) queries;
    PK_VEC(struct sighting) sightings;
    pk_frame_numbers frames;
};

bool pk_is_raw_heap(const struct pk_file *file)
{
    return file->size >= sizeof(uint64_t) && pk_load_le64(file->data) == PK_RAW_HEAP_MAGIC;
}

static bool gather_addresses(struct builder *b, const struct pk_raw_context *context)
{
    for (size_t i = 0; i < context->naddresses; i++) {
        uint64_t value = pk_load_le64(context->addresses + i * 8);
        if (pk_map_get(&b->by_address, value))
            continue;
        struct address fresh = {{value}, (uint32_t)b->queries.count};
        struct address *kept = pk_arena_copy(&b->dumps.arena, &fresh, 1, sizeof fresh);
        if (!kept || !pk_map_add(&b->by_address, value, kept) ||
            !PK_VEC_PUSH(&b->queries, &kept->query))
            return false;
    }
    return true;
}

static void symbolize(struct builder *b)
{
    for (size_t i = 0; i < b->dumps.contexts.count && !b->c.err; i++) {
        const struct pk_raw_context *context = b->dumps.contexts.items[i];
        if (!context->addresses)
            pk_cursor_malformed(&b->c, context->offset,
                                "memprof callstack record does not contain id: %" PRIu64,
                                context->id);
        else
            pk_cursor_allocated(&b->c, gather_addresses(b, context));
    }
    if (b->c.err)
        return;
    struct pk_error *cause =
        pk_symbolize(b->reader->symbolizer, b->profile, b->queries.items, b->queries.count);
    if (cause)
        b->c.err = pk_errorf(cause->kind, "%s: %s", b->c.file->path, cause->message);
    pk_error_free(cause);
}

/* Fills b->frames. Returns the innermost location, or NULL if no address has one. */
static const struct pk_heap_location *expand(struct builder *b,
                                             const struct pk_raw_context *context)
{
    const struct pk_heap_location *innermost = NULL;
    b->frames.count = 0;
    for (size_t i = 0; i < context->naddresses; i++) {
        struct address *address =
            (struct address *)pk_map_slot(&b->by_address, pk_load_le64(context->addresses + i * 8))
                ->value;
        const struct pk_heap_location *location = address->query.location;
        if (!location)
            continue;
        bool *was_seen = innermost ? &address->was_outer : &address->was_innermost;
        bool ok = PK_VEC_RESERVE(&b->frames, location->stack->depth);
        if (!*was_seen && context->allocation) {
            *was_seen = true;
            ok = ok && PK_VEC_PUSH(&b->sightings, (struct sighting){address, !innermost});
        }
        if (b->frames.count + location->stack->depth > PK_MAX_STACK_DEPTH)
            pk_cursor_fail(&b->c, PK_ERR_UNSUPPORTED, PK_SAY_HEAP_TOO_LARGE, context->offset,
                           "a stack passes the limit of %d frames", PK_MAX_STACK_DEPTH);
        if (!pk_cursor_allocated(&b->c, ok))
            return NULL;
        for (size_t j = 0; j < location->stack->depth; j++)
            b->frames.items[b->frames.count++] = location->stack->frames[j];
        innermost = innermost ? innermost : location;
    }
    return innermost;
}

static bool add_allocation(struct builder *b, struct pk_allocation *allocation,
                           const struct pk_heap_location *innermost)
{
    allocation->stack = pk_intern_stack(b->reader->stacks, &b->frames);
    for (size_t i = 0; i < innermost->stack->depth; i++) {
        struct pk_heap_function *function =
            pk_heap_function(b->profile, innermost->frames[i]->function);
        if (!function || !PK_VEC_PUSH(&function->allocations, allocation))
            return false;
    }
    return allocation->stack != NULL;
}

/* An address is a call site of each function inlined there, but for one that allocates there. */
static bool add_call_sites(struct builder *b)
{
    struct pk_map listed = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < b->sightings.count; i++) {
        const struct address *address = b->sightings.items[i].address;
        const struct pk_heap_location *location = address->query.location;
        for (size_t j = b->sightings.items[i].is_innermost; ok && j < location->stack->depth; j++) {
            struct pk_heap_function *function =
                pk_heap_function(b->profile, location->frames[j]->function);
            size_t nlisted = listed.count;
            ok = function &&
                 pk_map_add(&listed, (uint64_t)function->number << 32 | address->number, address) &&
                 (listed.count == nlisted ||
                  pk_add_heap_call_site(b->profile, function, location->stack));
        }
    }
    pk_map_free(&listed);
    return ok;
}

static void build(struct builder *b)
{
    for (size_t i = 0; i < b->dumps.contexts.count && !b->c.err; i++) {
        const struct pk_raw_context *context = b->dumps.contexts.items[i];
        const struct pk_heap_location *innermost = expand(b, context);
        b->profile->nraw_stacks += innermost != NULL;
        if (innermost && context->allocation)
            pk_cursor_allocated(&b->c, add_allocation(b, context->allocation, innermost));
    }
    if (!b->profile->nraw_stacks && b->dumps.contexts.count)
        pk_cursor_malformed(&b->c, 0,
                            "no entries in callstack map after symbolization; the binary "
                            "needs debug info, from -g or -gmlt");
    if (!b->c.err)
        pk_cursor_allocated(&b->c, add_call_sites(b));
}

struct pk_error *pk_read_raw_heap(const struct pk_heap_reader *reader, const struct pk_file *file,
                                  struct pk_heap_profile *profile)
{
    struct builder b = {pk_cursor_of(file, PK_SAY_HEAP_MALFORMED, PK_SAY_HEAP_TRUNCATED), reader,
                        profile};
    profile->encoding = PK_HEAP_RAW;
    profile->schema = reader->raw_schema;
    pk_read_raw_dumps(&b.c, reader, profile, &b.dumps);
    symbolize(&b);
    build(&b);
    pk_raw_dumps_free(&b.dumps);
    pk_map_free(&b.by_address);
    free((void *)b.queries.items);
    free(b.sightings.items);
    free(b.frames.items);
    return b.c.err;
}
