/*
 * raw_reader.c - from stacks of addresses to functions with allocations and call sites.
 *
 * A file has many stacks but few distinct addresses. So symbolize() gathers those and asks for them
 * all at once. Then build() replaces each address of each stack with its frames, which are several
 * where calls were inlined. That loop is hot, so what it needs of an address is in one small
 * struct.
 */
#include "memprof/format/raw_dumps.h"
#include "memprof/wording.h"

enum { NCOPIED_FRAMES = 4, LOOKAHEAD = 4, SPARSENESS = 8, MAX_SPARSE_NADDRESSES = 1 << 14 };

struct address {
    struct pk_heap_address query; /* first, so that a pointer to it is one to the whole */
    uint32_t number;
    /* From its location. Few have more frames, so nearly all take one copy of a fixed size. */
    uint32_t depth, frames[NCOPIED_FRAMES];
    bool was_innermost, was_outer; /* in some stack */
};

/* The first time that an address is found innermost in a stack, or further out. */
struct first_use {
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
    PK_VEC(struct first_use) first_uses;
    pk_frame_numbers frames;
};

static const struct pk_raw_context *context_at(const struct builder *b, size_t index)
{
    struct pk_raw_context *const *contexts = b->dumps.contexts.items;
    if (index + LOOKAHEAD < b->dumps.contexts.count)
        pk_prefetch(contexts[index + LOOKAHEAD]->addresses,
                    contexts[index + LOOKAHEAD]->naddresses * 8);
    return contexts[index];
}

static bool gather_addresses(struct builder *b, const struct pk_raw_context *context)
{
    for (size_t i = 0; i < context->naddresses; i++) {
        uint64_t value = pk_load_le64(context->addresses + i * 8);
        if (pk_map_get(&b->by_address, value))
            continue;
        struct address fresh = {.query.address = value, .number = (uint32_t)b->queries.count};
        struct address *kept = pk_arena_copy(&b->dumps.arena, &fresh, 1, sizeof fresh);
        /* Every frame is looked up, and in a sparse table the first probe nearly always hits. */
        size_t room = PK_MIN(b->queries.count, MAX_SPARSE_NADDRESSES) * SPARSENESS / 2;
        if (!kept || !pk_map_reserve(&b->by_address, room) ||
            !pk_map_add(&b->by_address, value, kept) || !PK_VEC_PUSH(&b->queries, &kept->query))
            return false;
    }
    return true;
}

static void symbolize(struct builder *b)
{
    for (size_t i = 0; i < b->dumps.contexts.count && !b->c.err; i++) {
        const struct pk_raw_context *context = context_at(b, i);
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
        b->c.err = pk_error_from(cause, "%s: %s", b->c.file->path, cause->message);
    pk_error_free(cause);
    for (size_t i = 0; i < b->queries.count; i++) {
        struct address *address = (struct address *)b->queries.items[i];
        if (!address->query.location)
            continue;
        const struct pk_heap_stack *stack = address->query.location->stack;
        address->depth = stack->depth;
        memcpy(address->frames, stack->frames,
               PK_MIN(stack->depth, NCOPIED_FRAMES) * sizeof *stack->frames);
    }
}

/* Fills b->frames. Returns the innermost location, or NULL if no address has one. */
static const struct pk_heap_location *expand(struct builder *b,
                                             const struct pk_raw_context *context)
{
    const struct pk_heap_location *innermost = NULL;
    const struct pk_map by_address = b->by_address; /* a copy can stay in registers */
    size_t depth = 0;
    for (size_t i = 0; i < context->naddresses; i++) {
        struct address *address =
            (struct address *)pk_map_slot(&by_address, pk_load_le64(context->addresses + i * 8))
                ->value;
        if (!address->depth)
            continue;
        bool *was_seen = innermost ? &address->was_outer : &address->was_innermost;
        if (!*was_seen && context->allocation) {
            *was_seen = true;
            pk_cursor_allocated(
                &b->c, PK_VEC_PUSH(&b->first_uses, (struct first_use){address, !innermost}));
        }
        if (depth + address->depth > PK_MAX_STACK_DEPTH) {
            pk_cursor_fail(&b->c, PK_ERR_UNSUPPORTED, PK_SAY_TOO_LARGE, context->offset,
                           "a stack passes the limit of %d frames", PK_MAX_STACK_DEPTH);
            return NULL;
        }
        if (address->depth <= NCOPIED_FRAMES)
            memcpy(b->frames.items + depth, address->frames, sizeof address->frames);
        else
            memcpy(b->frames.items + depth, address->query.location->stack->frames,
                   address->depth * sizeof *address->frames);
        depth += address->depth;
        innermost = innermost ? innermost : address->query.location;
    }
    b->frames.count = depth;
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

/*
 * An address is a call site of every function that has a frame there. The exception is the
 * innermost frame of a stack, which is the allocation itself. listed keeps a function from getting
 * one twice.
 */
static bool add_call_sites(struct builder *b, struct first_use use, struct pk_map *listed)
{
    const struct pk_heap_location *location = use.address->query.location;
    for (size_t i = use.is_innermost ? 1 : 0; i < location->stack->depth; i++) {
        struct pk_heap_function *function =
            pk_heap_function(b->profile, location->frames[i]->function);
        if (!function)
            return false;
        uint64_t key = (uint64_t)function->number << 32 | use.address->number;
        if (pk_map_get(listed, key))
            continue;
        if (!pk_map_add(listed, key, function) ||
            !pk_add_heap_call_site(b->profile, function, location->stack))
            return false;
    }
    return true;
}

static void build(struct builder *b)
{
    /* The spare frames take the overrun of a fixed-size copy. */
    if (!pk_cursor_allocated(&b->c,
                             PK_VEC_RESERVE(&b->frames, PK_MAX_STACK_DEPTH + NCOPIED_FRAMES)))
        return;
    for (size_t i = 0; i < b->dumps.contexts.count && !b->c.err; i++) {
        const struct pk_raw_context *context = context_at(b, i);
        const struct pk_heap_location *innermost = expand(b, context);
        b->profile->nraw_stacks += innermost != NULL;
        if (innermost && context->allocation)
            pk_cursor_allocated(&b->c, add_allocation(b, context->allocation, innermost));
    }
    if (!b->profile->nraw_stacks && b->dumps.contexts.count)
        pk_cursor_malformed(&b->c, 0, "no entries in callstack map after symbolization; %s",
                            PK_SAY_HEAP_NEEDS_DEBUG_INFO);
    struct pk_map listed = {0};
    for (size_t i = 0; i < b->first_uses.count && !b->c.err; i++)
        pk_cursor_allocated(&b->c, add_call_sites(b, b->first_uses.items[i], &listed));
    pk_map_free(&listed);
}

struct pk_error *pk_read_raw_heap(const struct pk_heap_reader *reader, const struct pk_file *file,
                                  struct pk_heap_profile *profile)
{
    struct builder b = {.c = pk_cursor_of(file, PK_SAY_MALFORMED, PK_SAY_TRUNCATED),
                        .reader = reader,
                        .profile = profile};
    profile->encoding = PK_HEAP_RAW;
    pk_read_raw_dumps(&b.c, reader, profile, &b.dumps);
    symbolize(&b);
    build(&b);
    pk_raw_dumps_free(&b.dumps);
    pk_map_free(&b.by_address);
    free(b.queries.items);
    free(b.first_uses.items);
    free(b.frames.items);
    return b.c.err;
}
