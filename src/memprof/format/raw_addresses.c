/*
 * The table cannot grow while threads fill it. So they stop when it is full, it is moved to a
 * larger one, and they go on with the ranges of records that are not done.
 */
#include "memprof/format/raw_addresses.h"

#include "base/piles.h"
#include "memprof/wording.h"
#include "os/pages.h"

enum { FEWEST_SLOTS = 1 << 10, MAX_SPARSE_NSLOTS = 1 << 16, RANGE_NSLOTS = 1 << 14 };
enum { RANGE_NADDRESSES = 1 << 12 };

struct gathering {
    const struct pk_raw_dumps *dumps;
    struct pk_raw_addresses *table;
    struct pk_address_slot *old_slots;
    bool *is_done; /* for each range of records */
    size_t limit;  /* of the count; each thread may pass it by one */
    atomic_size_t count;
    _Atomic uint64_t first_without_stack; /* a position */

    size_t *nfilled;           /* for each range of slots: its count, and then that of all before */
    struct pk_keyed *by_first; /* the first position and slot of each address */
};

/* False if the slot is another address's by now. */
static bool claim(struct pk_address_slot *slot, uint64_t address)
{
    return atomic_compare_exchange_strong(&slot->address, &(uint64_t){0}, address);
}

/* False if the table is full. */
static bool gather_stack(struct gathering *g, size_t context, struct pk_raw_stack stack)
{
    const struct pk_raw_addresses table = *g->table; /* a copy can stay in registers */
    for (size_t i = 0; i < stack.count; i++) {
        uint64_t address = pk_load_le64(stack.addresses + i * 8);
        struct pk_address_slot *slot = pk_slot_of_address(&table, address);
        while (atomic_load_explicit(&slot->address, memory_order_relaxed) != address) {
            if (g->count >= g->limit)
                return false;
            if (claim(slot, address))
                g->count++;
            slot = pk_slot_of_address(&table, address);
        }
        pk_offer_position(&slot->first, pk_raw_position(context, i));
    }
    return true;
}

static struct pk_error *gather_range(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    struct gathering *g = context;
    if (g->is_done[range.index] || g->count >= g->limit)
        return NULL;
    for (size_t i = range.start; i < range.end; i++) {
        if (!g->dumps->records[i].starts_context)
            continue;
        pk_raw_read_ahead(g->dumps, i, range.end);
        struct pk_raw_stack stack = pk_raw_context_at(g->dumps, i).stack;
        if (!stack.addresses)
            pk_offer_position(&g->first_without_stack, i + 1);
        if (!gather_stack(g, i, stack))
            return NULL;
    }
    g->is_done[range.index] = true;
    return NULL;
}

static struct pk_error *move_slots(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct gathering *g = context;
    for (size_t i = range.start; i < range.end; i++) {
        const struct pk_address_slot *old = &g->old_slots[i];
        if (!old->first)
            continue;
        struct pk_address_slot *slot;
        do
            slot = pk_slot_of_address(g->table, old->address);
        while (!claim(slot, old->address));
        atomic_store_explicit(&slot->first, old->first, memory_order_relaxed);
    }
    return NULL;
}

static size_t nbytes_of(size_t nslots)
{
    return (nslots + 1) * sizeof(struct pk_address_slot);
}

/* While the table fits the cache it is kept sparse, so that the first probe nearly always hits. */
static bool grow(struct gathering *g)
{
    struct pk_raw_addresses *table = g->table;
    size_t nold = table->nslots;
    size_t nslots = nold ? 2 * nold : FEWEST_SLOTS;
    struct pk_address_slot *slots = pk_pages_alloc(nbytes_of(nslots));
    if (!slots)
        return false;
    g->old_slots = table->slots;
    table->slots = slots;
    table->nslots = nslots;
    table->shift = (unsigned)__builtin_clzll(nslots) + 1;
    g->limit = nslots / (nslots < MAX_SPARSE_NSLOTS ? 8 : 2);
    if (nold)
        pk_for_ranges(g->dumps->nthreads, nold + 1, RANGE_NSLOTS, move_slots, g);
    pk_pages_free(g->old_slots, nbytes_of(nold));
    return true;
}

static struct pk_error *count_slots(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct gathering *g = context;
    size_t count = 0;
    for (size_t i = range.start; i < range.end; i++)
        count += g->table->slots[i].first != 0;
    g->nfilled[range.index + 1] = count;
    return NULL;
}

static struct pk_error *list_slots(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct gathering *g = context;
    struct pk_keyed *next = g->by_first + g->nfilled[range.index];
    for (struct pk_address_slot *slot = g->table->slots + range.start;
         slot < g->table->slots + range.end; slot++)
        if (slot->first)
            *next++ = (struct pk_keyed){.key = slot->first, .pointer = slot};
    return NULL;
}

static struct pk_error *number_addresses(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct gathering *g = context;
    for (size_t i = range.start; i < range.end; i++) {
        struct pk_address_slot *slot = g->by_first[i].pointer;
        g->table->indices[slot - g->table->slots] = (uint32_t)i;
        g->table->items[i] = (struct pk_raw_address){.slot = slot};
        g->table->answers[i] = (struct pk_heap_address){.address = slot->address};
        atomic_store_explicit(&slot->first, 0, memory_order_relaxed);
    }
    return NULL;
}

/* Frames are numbered in this order, which listings show. */
static bool put_in_order(struct gathering *g)
{
    struct pk_raw_addresses *table = g->table;
    unsigned nthreads = g->dumps->nthreads;
    struct pk_arena *scratch = g->dumps->scratch;
    size_t nranges = pk_nranges(table->nslots + 1, RANGE_NSLOTS);
    g->nfilled = pk_arena_zeros(scratch, nranges + 1, sizeof *g->nfilled);
    g->by_first = pk_arena_array(scratch, g->count + 1, sizeof *g->by_first);
    table->answers = pk_arena_array(scratch, g->count + 1, sizeof *table->answers);
    table->items = pk_arena_array(scratch, g->count + 1, sizeof *table->items);
    table->indices = pk_arena_array(scratch, table->nslots + 1, sizeof *table->indices);
    if (!g->nfilled || !g->by_first || !table->answers || !table->items || !table->indices ||
        g->count >= UINT32_MAX)
        return false;
    pk_for_ranges(nthreads, table->nslots + 1, RANGE_NSLOTS, count_slots, g);
    for (size_t i = 0; i < nranges; i++)
        g->nfilled[i + 1] += g->nfilled[i];
    table->count = g->nfilled[nranges];
    pk_for_ranges(nthreads, table->nslots + 1, RANGE_NSLOTS, list_slots, g);
    if (!pk_sort_keyed_on(nthreads, g->by_first, table->count))
        return false;
    pk_for_ranges(nthreads, table->count, RANGE_NADDRESSES, number_addresses, g);
    return true;
}

struct pk_error *pk_gather_addresses(struct pk_raw_addresses *addresses,
                                     const struct pk_raw_dumps *dumps)
{
    size_t nranges = pk_nranges(dumps->nrecords, PK_RAW_RANGE_NRECORDS);
    struct gathering g = {
        .dumps = dumps, .table = addresses, .is_done = calloc(nranges + 1, sizeof *g.is_done)};
    bool ok = g.is_done != NULL;
    while (ok && g.count >= g.limit) {
        ok = grow(&g);
        if (ok)
            pk_for_ranges(dumps->nthreads, dumps->nrecords, PK_RAW_RANGE_NRECORDS, gather_range,
                          &g);
    }
    ok = ok && put_in_order(&g);
    free(g.is_done);

    struct pk_cursor c = pk_cursor_of(dumps->file, PK_SAY_MALFORMED, PK_SAY_TRUNCATED);
    if (pk_cursor_allocated(&c, ok) && g.first_without_stack) {
        const struct pk_raw_record *record = &dumps->records[g.first_without_stack - 1];
        pk_cursor_malformed(&c, record->offset,
                            "memprof callstack record does not contain id: %" PRIu64, record->id);
    }
    return c.err;
}

static struct pk_error *copy_frames(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct pk_raw_addresses *addresses = context;
    for (size_t i = range.start; i < range.end; i++) {
        if (!addresses->answers[i].location)
            continue;
        const struct pk_heap_stack *stack = addresses->answers[i].location->stack;
        addresses->items[i].slot->depth = stack->depth;
        memcpy(addresses->items[i].slot->frames, stack->frames,
               PK_MIN(stack->depth, PK_NCOPIED_FRAMES) * sizeof *stack->frames);
    }
    return NULL;
}

struct pk_error *pk_symbolize_addresses(struct pk_raw_addresses *addresses, unsigned nthreads,
                                        struct pk_symbolizer *symbolizer,
                                        const struct pk_heap_profile *profile)
{
    struct pk_error *err = pk_symbolize(symbolizer, profile, addresses->answers, addresses->count);
    if (err)
        return err;
    return pk_for_ranges(nthreads, addresses->count, RANGE_NADDRESSES, copy_frames, addresses);
}

void pk_raw_addresses_free(struct pk_raw_addresses *addresses)
{
    pk_pages_free(addresses->slots, nbytes_of(addresses->nslots));
}
