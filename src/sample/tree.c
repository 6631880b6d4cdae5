/*
 * tree.c - finding a node's children, and adding one tree of samples to another.
 *
 * Most nodes have a few children, which a scan of the array finds fastest. The root has one for
 * each function. So an array with room for more than MAX_SCANNED is followed, in the same
 * allocation, by a hash table with linear probing that is at most half full.
 */
#include "sample/tree.h"

#include <stdlib.h>

#include "base/piles.h"
#include "base/threads.h"
#include "sample/rivals.h"

enum { MAX_SCANNED = 8, SLOTS_PER_ITEM = 2, RANGE_LENGTH = 1 << 11 };

static bool is_hashed(const struct pk_children *children)
{
    return children->capacity > MAX_SCANNED;
}

/*
 * A slot is 0 if it is free. Otherwise its low bits are an index into the items, plus one, and the
 * rest are bits of the hash. Those rule out most wrong nodes without the cache miss of reading
 * them.
 */
static uint32_t *slots_of(const struct pk_children *children)
{
    return (uint32_t *)(children->items + children->capacity);
}

static uint32_t index_mask(const struct pk_children *children)
{
    return children->capacity * SLOTS_PER_ITEM - 1;
}

/* function is an MD5, and so well mixed already. */
static uint32_t hash_of(uint64_t location, uint64_t function)
{
    return (uint32_t)(((location >> 29 ^ location ^ function) * 0x9e3779b97f4a7c15U) >> 32);
}

static void enter_in_table(struct pk_children *children, uint32_t index)
{
    uint32_t mask = index_mask(children);
    uint32_t hash = hash_of(children->items[index]->location, children->items[index]->function);
    uint32_t place = hash;
    while (slots_of(children)[place & mask])
        place++;
    slots_of(children)[place & mask] = (hash & ~mask) | (index + 1);
}

/* Probes on from *place to the next node whose slot has these hash bits. NULL at a free slot. */
static struct pk_node *next_candidate(const struct pk_children *children, uint32_t hash,
                                      uint32_t *place)
{
    uint32_t mask = index_mask(children);
    for (uint32_t slot; (slot = slots_of(children)[(*place)++ & mask]);)
        if (!((slot ^ hash) & ~mask))
            return children->items[(slot & mask) - 1];
    return NULL;
}

static void clear_table(struct pk_children *children)
{
    memset(slots_of(children), 0, (size_t)children->capacity * SLOTS_PER_ITEM * sizeof(uint32_t));
}

static void rehash(struct pk_children *children)
{
    if (!is_hashed(children))
        return;
    clear_table(children);
    for (uint32_t i = 0; i < children->count; i++)
        enter_in_table(children, i);
}

struct pk_node *pk_find_child(const struct pk_children *children, uint64_t location,
                              uint64_t function)
{
    uint32_t hash = hash_of(location, function);
    for (uint32_t place = hash; is_hashed(children);) {
        struct pk_node *node = next_candidate(children, hash, &place);
        if (!node || (node->function == function && node->location == location))
            return node;
    }
    for (size_t i = 0; i < children->count; i++)
        if (children->items[i]->function == function && children->items[i]->location == location)
            return children->items[i];
    return NULL;
}

/* Leaves the hash table for the caller to fill. */
static bool grow(struct pk_children *children, size_t count, struct pk_arena *arena)
{
    if (count > UINT32_MAX / 8)
        return false;
    struct pk_children grown = {.count = children->count, .capacity = 2};
    while (grown.capacity < count)
        grown.capacity *= 2;
    size_t item_nbytes =
        sizeof(void *) + (is_hashed(&grown) ? SLOTS_PER_ITEM * sizeof(uint32_t) : 0);
    grown.items = pk_arena_array(arena, grown.capacity, item_nbytes);
    if (!grown.items)
        return false;
    for (size_t i = 0; i < grown.count; i++)
        grown.items[i] = children->items[i];
    *children = grown;
    return true;
}

bool pk_reserve_children(struct pk_children *children, size_t count, struct pk_arena *arena)
{
    if (count <= children->capacity)
        return true;
    if (!grow(children, count, arena))
        return false;
    rehash(children);
    return true;
}

static bool append(struct pk_children *children, struct pk_node *node, struct pk_arena *arena)
{
    if (!pk_reserve_children(children, children->count + (size_t)1, arena))
        return false;
    children->items[children->count++] = node;
    if (is_hashed(children))
        enter_in_table(children, children->count - 1);
    return true;
}

bool pk_adopt_callee(struct pk_node *caller, struct pk_node *callee, struct pk_arena *arena)
{
    callee->caller = caller;
    return append(&caller->callees, callee, arena);
}

struct adoption {
    struct pk_node *caller;
    size_t first; /* callee that is not in the hash table */
    atomic_bool has_repeat;
};

/* As enter_in_table(), while other threads do the same. False if the table has the node's like. */
static bool enter_in_shared_table(const struct pk_children *children, uint32_t index)
{
    const struct pk_node *node = children->items[index];
    uint32_t mask = index_mask(children);
    uint32_t hash = hash_of(node->location, node->function);
    for (uint32_t place = hash;; place++) {
        uint32_t slot = 0;
        if (__atomic_compare_exchange_n(&slots_of(children)[place & mask], &slot,
                                        (hash & ~mask) | (index + 1), false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return true;
        const struct pk_node *holder = children->items[(slot & mask) - 1];
        if (!((slot ^ hash) & ~mask) && holder->function == node->function &&
            holder->location == node->location)
            return false;
    }
}

static struct pk_error *adopt_range(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    enum { LOOKAHEAD = 8 };
    struct adoption *a = context;
    const struct pk_children *callees = &a->caller->callees;
    for (size_t i = a->first + range.start; i < a->first + range.end; i++) {
        if (i + LOOKAHEAD < callees->count)
            __builtin_prefetch(callees->items[i + LOOKAHEAD], 1);
        callees->items[i]->caller = a->caller;
        if (!enter_in_shared_table(callees, (uint32_t)i))
            a->has_repeat = true;
    }
    return NULL;
}

bool pk_adopt_callees(struct pk_node *caller, struct pk_node *const *callees, size_t count,
                      unsigned nthreads, struct pk_arena *arena)
{
    struct pk_children *children = &caller->callees;
    struct adoption a = {.caller = caller, .first = children->count};
    if (!count)
        return true;
    size_t total = children->count + count;
    if (total > children->capacity || !is_hashed(children)) {
        if (!grow(children, PK_MAX(total, MAX_SCANNED + 1), arena))
            return false;
        clear_table(children);
        a.first = 0;
    }
    memcpy((void *)(children->items + children->count), (const void *)callees,
           count * sizeof(void *));
    children->count = (uint32_t)total;
    pk_for_ranges(nthreads, total - a.first, RANGE_LENGTH, adopt_range, &a);
    return !a.has_repeat;
}

struct pk_node *pk_new_node(uint64_t location, uint64_t function, struct pk_arena *arena)
{
    struct pk_node *node = pk_arena_alloc(arena, sizeof *node);
    if (!node)
        return NULL;
    /* A copy is quicker than what compilers make of an initializer. */
    static const struct pk_node empty;
    *node = empty;
    node->location = location;
    node->function = function;
    return node;
}

static struct pk_node *child(struct pk_children *children, uint64_t location, uint64_t function,
                             struct pk_node *caller, struct pk_arena *arena)
{
    struct pk_node *node = pk_find_child(children, location, function);
    if (node)
        return node;
    node = pk_new_node(location, function, arena);
    if (!node)
        return NULL;
    node->caller = caller;
    return append(children, node, arena) ? node : NULL;
}

/* As in pk_prefetch_listed(), each stage reads only what an earlier call has prefetched. */
void pk_prefetch_partners(const struct pk_children *children, const struct pk_children *sources,
                          size_t next)
{
    const size_t lookahead = 6;
    if (!is_hashed(children) || next + 3 * lookahead >= sources->count)
        return;
    __builtin_prefetch(sources->items[next + 3 * lookahead]);
    const struct pk_node *far = sources->items[next + 2 * lookahead];
    __builtin_prefetch(
        &slots_of(children)[hash_of(far->location, far->function) & index_mask(children)]);
    const struct pk_node *near = sources->items[next + lookahead];
    uint32_t place = hash_of(near->location, near->function);
    const struct pk_node *partner = next_candidate(children, place, &place);
    if (partner)
        pk_prefetch(partner, sizeof *partner);
}

struct pk_node *pk_inlinee(struct pk_samples *samples, uint64_t location, uint64_t function,
                           struct pk_arena *arena)
{
    return child(&samples->inlinees, location, function, NULL, arena);
}

struct pk_node *pk_callee(struct pk_node *caller, uint64_t location, uint64_t function,
                          struct pk_arena *arena)
{
    return child(&caller->callees, location, function, caller, arena);
}

/* Children are often in order already. Sorting moves them, and so costs a new hash table too. */
void pk_sort_children(struct pk_children *children, int (*compare)(const void *, const void *))
{
    struct pk_node **items = children->items;
    bool has_moved = false;
    for (size_t i = 1; i < children->count; i++) {
        struct pk_node *node = items[i];
        size_t place = i;
        for (; place && i - place < MAX_SCANNED && compare(&items[place - 1], &node) > 0; place--)
            items[place] = items[place - 1];
        items[place] = node;
        has_moved |= place < i;
        if (i - place == MAX_SCANNED) {
            qsort((void *)items, children->count, sizeof(void *), compare);
            break;
        }
    }
    if (has_moved)
        rehash(children);
}

struct base_sorting {
    struct pk_children *bases;
    uint64_t (*key_of)(const void *context, struct pk_node *base);
    const void *context;
    struct pk_keyed *keys; /* each with the old index of its base */
    struct pk_node **old_items;
    uint32_t *new_indices;
};

static struct pk_error *take_keys(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct base_sorting *s = context;
    for (size_t i = range.start; i < range.end; i++) {
        s->old_items[i] = s->bases->items[i];
        s->keys[i] = (struct pk_keyed){.key = s->key_of(s->context, s->old_items[i]), .number = i};
    }
    return NULL;
}

static struct pk_error *move_bases(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct base_sorting *s = context;
    for (size_t i = range.start; i < range.end; i++) {
        s->bases->items[i] = s->old_items[s->keys[i].number];
        s->new_indices[s->keys[i].number] = (uint32_t)i;
    }
    return NULL;
}

/* Each base keeps its slot in the hash table, so no node need be read. */
static struct pk_error *renumber_slots(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct base_sorting *s = context;
    uint32_t *slots = slots_of(s->bases);
    uint32_t mask = index_mask(s->bases);
    for (size_t i = range.start; i < range.end; i++)
        if (slots[i])
            slots[i] = (slots[i] & ~mask) | (s->new_indices[(slots[i] & mask) - 1] + 1);
    return NULL;
}

bool pk_sort_bases(struct pk_node *root, unsigned nthreads,
                   uint64_t (*key_of)(const void *context, struct pk_node *base),
                   const void *context)
{

    size_t count = root->callees.count;
    struct base_sorting s = {.bases = &root->callees,
                             .key_of = key_of,
                             .context = context,
                             .keys = reallocarray(NULL, count + 1, sizeof *s.keys),
                             .old_items =
                                 (struct pk_node **)reallocarray(NULL, count + 1, sizeof(void *)),
                             .new_indices = reallocarray(NULL, count + 1, sizeof *s.new_indices)};
    bool ok = s.keys && s.old_items && s.new_indices;
    if (ok) {
        pk_for_ranges(nthreads, count, RANGE_LENGTH, take_keys, &s);
        ok = pk_sort_keyed_on(nthreads, s.keys, count);
    }
    if (ok)
        pk_for_ranges(nthreads, count, RANGE_LENGTH, move_bases, &s);
    if (ok && is_hashed(s.bases))
        pk_for_ranges(nthreads, index_mask(s.bases) + (size_t)1, RANGE_LENGTH, renumber_slots, &s);
    free(s.keys);
    free((void *)s.old_items);
    free(s.new_indices);
    return ok;
}

void pk_samples_add(struct pk_samples *samples, const struct pk_samples *source,
                    struct pk_tally *tally)
{
    if (tally->keeps_rivals && samples->exist && samples->checksum != source->checksum) {
        tally->checksums_differ = true;
        samples = pk_rival(samples, source->checksum, tally->arena);
        tally->out_of_memory |= !samples;
        if (!samples)
            return;
    }
    if (!samples->exist)
        samples->attributes = source->attributes;
    samples->exist = true;
    if (samples->checksum && samples->checksum != source->checksum) {
        tally->checksums_differ = true;
        return;
    }
    samples->checksum = source->checksum;
    for (size_t i = 0; i < samples->inlinees.count && !is_hashed(&samples->inlinees); i++)
        pk_prefetch(samples->inlinees.items[i], sizeof(struct pk_node));
    pk_tally_add(tally, &samples->total, source->total);
    pk_tally_add(tally, &samples->head, source->head);
    pk_counts_add(&samples->body, &source->body, tally);
    if (source->vtables.count)
        pk_counts_add(&samples->vtables, &source->vtables, tally);
    for (size_t i = 0; i < source->inlinees.count; i++) {
        pk_prefetch_partners(&samples->inlinees, &source->inlinees, i);
        const struct pk_node *from = source->inlinees.items[i];
        struct pk_node *to = pk_inlinee(samples, from->location, from->function, tally->arena);
        if (to)
            pk_samples_add(&to->samples, &from->samples, tally);
        else
            tally->out_of_memory = true;
    }
}

void pk_samples_give(struct pk_samples *samples, const struct pk_samples *taken,
                     struct pk_tally *tally)
{
    if (samples->exist)
        pk_samples_add(samples, taken, tally);
    else
        *samples = *taken;
}

uint64_t pk_samples_entry_count(const struct pk_samples *samples, bool trusts_head)
{
    if (trusts_head && samples->head)
        return samples->head;
    const struct pk_children *inlinees = &samples->inlinees;
    uint64_t first_call = UINT64_MAX;
    for (size_t i = 0; i < inlinees->count; i++)
        first_call = PK_MIN(first_call, inlinees->items[i]->location);

    uint64_t count = 0;
    if (samples->body.count && (!inlinees->count || samples->body.items[0].location < first_call))
        count = samples->body.items[0].count;
    else /* an indirect call may have several targets inlined */
        for (size_t i = 0; i < inlinees->count; i++)
            if (inlinees->items[i]->location == first_call)
                count = pk_saturating_sum(
                    count, pk_samples_entry_count(&inlinees->items[i]->samples, trusts_head));
    return count ? count : samples->total > 0;
}

void pk_remove_emptied(struct pk_children *inlinees)
{
    uint32_t nkept = 0;
    for (size_t i = 0; i < inlinees->count; i++)
        if (inlinees->items[i]->samples.exist)
            inlinees->items[nkept++] = inlinees->items[i];
    inlinees->count = nkept;
    rehash(inlinees);
}

void pk_scale_tree(struct pk_node *node, struct pk_scaler *scaler)
{
    struct pk_samples *samples = &node->samples;
    pk_scale(scaler, &samples->total, UINT64_MAX);
    pk_scale(scaler, &samples->head, UINT64_MAX);
    for (size_t i = 0; i < samples->body.count; i++)
        pk_scale(scaler, &samples->body.items[i].count, UINT64_MAX);
    for (size_t i = 0; i < samples->vtables.count; i++)
        pk_scale(scaler, &samples->vtables.items[i].count, UINT64_MAX);
    for (size_t i = 0; i < samples->inlinees.count; i++)
        pk_scale_tree(samples->inlinees.items[i], scaler);
    for (size_t i = 0; i < node->callees.count; i++)
        pk_scale_tree(node->callees.items[i], scaler);
}
