/*
 * site.c - adding up the values seen at one site.
 *
 * A sum of few values is kept sorted. Each addition to it costs its whole length, so an array with
 * room for more than MAX_SORTED is instead in the order of arrival, and is followed by a hash table
 * of indices into it, plus one, with linear probing.
 */
#include <stdlib.h>

#include "base/sort.h"
#include "instr/record.h"

enum { MAX_SORTED = 256, SLOTS_PER_VALUE = 2 };

static bool is_hashed(const struct pk_site *site)
{
    return site->capacity > MAX_SORTED;
}

static int compare_values(const void *left, const void *right)
{
    const struct pk_value *a = left;
    const struct pk_value *b = right;
    return a->value != b->value ? PK_COMPARE(a->value, b->value) : PK_COMPARE(b->count, a->count);
}

void pk_site_order_by_value(struct pk_site *site)
{
    if (site->capacity && !is_hashed(site))
        return;
    if (site->count > 1)
        qsort(site->values, site->count, sizeof *site->values, compare_values);
    site->capacity = PK_MIN(site->count, MAX_SORTED);
}

bool pk_site_order_by_count(struct pk_site *site)
{
    if (site->count < 2)
        return true;
    struct pk_keyed *items = reallocarray(NULL, site->count, sizeof *items);
    if (!items)
        return false;
    for (size_t i = 0; i < site->count; i++)
        items[i] =
            (struct pk_keyed){.key = ~site->values[i].count, .number = site->values[i].value};
    bool sorted = pk_sort_keyed(items, site->count);
    site->count = PK_MIN(site->count, PK_MAX_VALUES_PER_SITE);
    for (size_t i = 0; i < site->count; i++)
        site->values[i] = (struct pk_value){.value = items[i].number, .count = ~items[i].key};
    free(items);
    return sorted;
}

/* How many values of source have no partner in site. Both are ordered by value. */
static size_t count_unmatched(const struct pk_site *site, const struct pk_site *source)
{
    size_t unmatched = 0;
    for (size_t i = 0, j = 0; j < source->count; j++) {
        while (i < site->count && site->values[i].value < source->values[j].value)
            i++;
        if (i < site->count && site->values[i].value == source->values[j].value)
            i++;
        else
            unmatched++;
    }
    return unmatched;
}

/* Moves the values up by gap places, so that a merge can write below where it reads. */
static bool open_gap(struct pk_site *site, size_t gap, struct pk_arena *arena)
{
    size_t count = site->count + gap;
    struct pk_value *values = site->values;
    if (count > site->capacity) {
        size_t capacity = site->count ? PK_MIN(count + count / 2, MAX_SORTED) : count;
        values = pk_arena_array(arena, capacity, sizeof *values);
        if (!values)
            return false;
        site->capacity = site->count ? (uint32_t)capacity : 0; /* the first source is not sorted */
    }
    if (site->count)
        memmove(values + gap, site->values, site->count * sizeof *values);
    site->values = values;
    site->count = (uint32_t)count;
    return true;
}

/* The first slot from *place on that is free or has this value. */
static uint32_t *probe(const struct pk_site *site, uint64_t value, size_t *place)
{
    uint32_t *slots = (uint32_t *)(site->values + site->capacity);
    for (;;) {
        uint32_t *slot = &slots[(*place)++ & ((size_t)site->capacity * SLOTS_PER_VALUE - 1)];
        if (!*slot || site->values[*slot - 1].value == value)
            return slot;
    }
}

static size_t first_place(uint64_t value)
{
    return (size_t)((value ^ value >> 32) * 0x9e3779b97f4a7c15U >> 32);
}

/* The repeats of a value are probed in the order of their arrival, which is the largest first. */
static void add_hashed(struct pk_site *site, const struct pk_site *source, struct pk_adder *adder)
{
    size_t place = 0;
    for (size_t i = 0; i < source->count; i++) {
        struct pk_value added = source->values[i];
        if (!i || source->values[i - 1].value != added.value)
            place = first_place(added.value);
        uint32_t *slot = probe(site, added.value, &place);
        if (!*slot) {
            site->values[site->count] = (struct pk_value){added.value, 0};
            *slot = ++site->count;
        }
        uint64_t *sum = &site->values[*slot - 1].count;
        *sum = pk_add_weighted(*sum, added.count, adder->weight, UINT64_MAX, &adder->saturated);
    }
}

static bool reserve_hashed(struct pk_site *site, size_t count, struct pk_arena *arena)
{
    if (is_hashed(site) && count <= site->capacity)
        return true;
    size_t capacity = (size_t)2 * MAX_SORTED;
    while (capacity < count)
        capacity *= 2;
    size_t nbytes_each = sizeof(struct pk_value) + SLOTS_PER_VALUE * sizeof(uint32_t);
    struct pk_site larger = {
        .values = capacity <= UINT32_MAX ? pk_arena_zeros(arena, capacity, nbytes_each) : NULL,
        .capacity = (uint32_t)capacity};
    if (!larger.values)
        return false;
    pk_site_order_by_value(site);
    add_hashed(&larger, site, &(struct pk_adder){.weight = 1});
    *site = larger;
    return true;
}

/*
 * Merges two lists that are sorted by value, in place. A first pass counts the values that are new,
 * and the old ones move up by that many. Runs of one program mostly see the same values, and then
 * nothing moves and nothing is allocated.
 */
static void add_sorted(struct pk_site *site, const struct pk_site *source, struct pk_adder *adder)
{
    size_t gap = count_unmatched(site, source);
    if (gap && !open_gap(site, gap, adder->arena)) {
        adder->out_of_memory = true;
        return;
    }
    struct pk_value *values = site->values;
    for (size_t from = gap, to = 0, j = 0; j < source->count; j++) {
        struct pk_value added = source->values[j];
        while (from < site->count && values[from].value < added.value)
            values[to++] = values[from++];
        bool is_matched = from < site->count && values[from].value == added.value;
        uint64_t sum = is_matched ? values[from++].count : 0;
        added.count =
            pk_add_weighted(sum, added.count, adder->weight, UINT64_MAX, &adder->saturated);
        values[to++] = added;
    }
}

void pk_site_add(struct pk_site *site, struct pk_site *source, struct pk_adder *adder)
{
    if (!source->count)
        return;
    size_t most = (size_t)site->count + source->count;
    if (site->count) { /* a lone input's values keep their order, as they do in LLVM */
        pk_site_order_by_value(source);
        if (!is_hashed(site))
            pk_site_order_by_value(site);
    }
    if (!site->count || (!is_hashed(site) && most <= MAX_SORTED))
        add_sorted(site, source, adder);
    else if (reserve_hashed(site, most, adder->arena))
        add_hashed(site, source, adder);
    else
        adder->out_of_memory = true;
}

bool pk_site_detach(struct pk_site *site, struct pk_arena *arena)
{
    site->capacity = is_hashed(site) ? 0 : PK_MIN(site->capacity, site->count);
    site->values = pk_arena_copy(arena, site->values, site->count, sizeof *site->values);
    return site->values != NULL;
}
