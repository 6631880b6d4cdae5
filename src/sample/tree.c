#include "sample/tree.h"

#include <stdlib.h>

enum { MAX_SCANNED = 8, SLOTS_PER_ITEM = 2 };

static bool is_hashed(const struct pk_children *children)
{
    return children->capacity > MAX_SCANNED;
}

/* Each holds an index into the items plus one, or 0. */
static uint32_t *slots_of(const struct pk_children *children)
{
    return (uint32_t *)(children->items + children->capacity);
}

static uint32_t *slot_for(const struct pk_children *children, uint64_t location, uint64_t function)
{
    size_t mask = (size_t)children->capacity * SLOTS_PER_ITEM - 1;
    for (size_t index = (size_t)pk_scramble(function ^ pk_scramble(location));; index++) {
        uint32_t *slot = &slots_of(children)[index & mask];
        const struct pk_node *node = *slot ? children->items[*slot - 1] : NULL;
        if (!node || (node->function == function && node->location == location))
            return slot;
    }
}

static void rehash(struct pk_children *children)
{
    if (!is_hashed(children))
        return;
    memset(slots_of(children), 0, (size_t)children->capacity * SLOTS_PER_ITEM * sizeof(uint32_t));
    for (uint32_t i = 0; i < children->count; i++)
        *slot_for(children, children->items[i]->location, children->items[i]->function) = i + 1;
}

struct pk_node *pk_find_child(const struct pk_children *children, uint64_t location,
                              uint64_t function)
{
    if (is_hashed(children)) {
        uint32_t slot = *slot_for(children, location, function);
        return slot ? children->items[slot - 1] : NULL;
    }
    for (size_t i = 0; i < children->count; i++)
        if (children->items[i]->function == function && children->items[i]->location == location)
            return children->items[i];
    return NULL;
}

static bool grow(struct pk_children *children, struct pk_arena *arena)
{
    struct pk_children grown = {.count = children->count,
                                .capacity = PK_MAX(children->capacity * 2, 2)};
    size_t item_nbytes =
        sizeof(void *) + (is_hashed(&grown) ? SLOTS_PER_ITEM * sizeof(uint32_t) : 0);
    grown.items =
        grown.capacity > grown.count ? pk_arena_array(arena, grown.capacity, item_nbytes) : NULL;
    if (!grown.items)
        return false;
    for (size_t i = 0; i < grown.count; i++)
        grown.items[i] = children->items[i];
    *children = grown;
    rehash(children);
    return true;
}

static struct pk_node *child(struct pk_children *children, uint64_t location, uint64_t function,
                             struct pk_node *caller, struct pk_arena *arena)
{
    struct pk_node *node = pk_find_child(children, location, function);
    if (node)
        return node;
    if (children->count == children->capacity && !grow(children, arena))
        return NULL;
    node = pk_arena_alloc(arena, sizeof *node);
    if (!node)
        return NULL;
    *node = (struct pk_node){.location = location, .function = function, .caller = caller};
    children->items[children->count++] = node;
    if (is_hashed(children))
        *slot_for(children, location, function) = children->count;
    return node;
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

void pk_sort_children(struct pk_children *children, int (*compare)(const void *, const void *))
{
    for (size_t i = 1; i < children->count; i++) {
        if (compare(&children->items[i - 1], &children->items[i]) > 0) {
            qsort(children->items, children->count, sizeof(void *), compare);
            rehash(children);
            return;
        }
    }
}

void pk_samples_add(struct pk_samples *samples, const struct pk_samples *source,
                    struct pk_tally *tally)
{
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
    bool saturated;
    if (samples->body.count && (!inlinees->count || samples->body.items[0].location < first_call))
        count = samples->body.items[0].count;
    else /* an indirect call may have several targets inlined */
        for (size_t i = 0; i < inlinees->count; i++)
            if (inlinees->items[i]->location == first_call)
                count = pk_add_weighted(
                    count, pk_samples_entry_count(&inlinees->items[i]->samples, trusts_head), 1,
                    UINT64_MAX, &saturated);
    return count ? count : samples->total > 0;
}

uint64_t pk_samples_max_count(const struct pk_samples *samples)
{
    uint64_t max = 0;
    for (size_t i = 0; i < samples->body.count; i++)
        if (samples->body.items[i].function == PK_THE_LINE_ITSELF)
            max = PK_MAX(max, samples->body.items[i].count);
    for (size_t i = 0; i < samples->inlinees.count; i++) {
        uint64_t inner = pk_samples_max_count(&samples->inlinees.items[i]->samples);
        max = PK_MAX(max, inner);
    }
    return max;
}
