#include "instr/record.h"

#include <stdlib.h>

#include "base/sort.h"

static int compare_values(const void *left, const void *right)
{
    const struct pk_value *a = left;
    const struct pk_value *b = right;
    return a->value != b->value ? PK_COMPARE(a->value, b->value) : PK_COMPARE(b->count, a->count);
}

void pk_site_order_by_value(struct pk_site *site)
{
    if (site->capacity)
        return;
    if (site->count > 1)
        qsort(site->values, site->count, sizeof *site->values, compare_values);
    site->capacity = site->count;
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
        size_t capacity = site->count ? count + count / 2 : count;
        values = capacity <= UINT32_MAX ? pk_arena_array(arena, capacity, sizeof *values) : NULL;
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

/*
 * Merges two lists that are sorted by value, in place. A first pass counts the values that are new,
 * and the old ones move up by that many. Runs of one program mostly see the same values, and then
 * nothing moves and nothing is allocated.
 */
void pk_site_add(struct pk_site *site, struct pk_site *source, struct pk_adder *adder)
{
    if (!source->count)
        return;
    if (site->count) { /* a lone input's values keep their order, as they do in LLVM */
        pk_site_order_by_value(site);
        pk_site_order_by_value(source);
    }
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

/* A block is uniform if no input saw it diverge. An input without these bits has no say. */
static void add_uniformity(struct pk_record *record, const struct pk_record *source)
{
    if (!record->uniformity_nbytes) {
        record->uniformity = source->uniformity;
        record->uniformity_nbytes = source->uniformity_nbytes;
    }
    for (size_t i = 0; i < PK_MIN(record->uniformity_nbytes, source->uniformity_nbytes); i++)
        record->uniformity[i] &= source->uniformity[i];
}

void pk_record_add(struct pk_record *record, const struct pk_record *source, uint64_t limit,
                   struct pk_adder *adder)
{
    pk_record_add_counts(record, source, limit, adder);
    if (source->uniformity_nbytes)
        add_uniformity(record, source);
    if (record->bitmap_nbytes == source->bitmap_nbytes)
        for (size_t i = 0; i < record->bitmap_nbytes; i++)
            record->bitmap[i] |= source->bitmap[i];
    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++)
        for (size_t i = 0; record->nsites[kind] == source->nsites[kind] && i < record->nsites[kind];
             i++)
            pk_site_add(&pk_record_sites(record, kind)[i], &pk_record_sites(source, kind)[i],
                        adder);
}

static bool arrays_equal(const void *a, size_t a_count, const void *b, size_t b_count, size_t size)
{
    return a_count == b_count && (!a_count || memcmp(a, b, a_count * size) == 0);
}

bool pk_record_data_equal(const struct pk_record *a, const struct pk_record *b)
{
    if (!arrays_equal(a->counts, a->ncounts, b->counts, b->ncounts, sizeof *a->counts) ||
        !arrays_equal(a->bitmap, a->bitmap_nbytes, b->bitmap, b->bitmap_nbytes, 1) ||
        !arrays_equal(a->uniformity, a->uniformity_nbytes, b->uniformity, b->uniformity_nbytes,
                      1) ||
        memcmp(a->nsites, b->nsites, sizeof a->nsites) != 0)
        return false;
    for (size_t i = 0; i < pk_record_nsites(a); i++)
        if (!arrays_equal(a->sites[i].values, a->sites[i].count, b->sites[i].values,
                          b->sites[i].count, sizeof(struct pk_value)))
            return false;
    return true;
}

uint64_t pk_record_sum(const struct pk_record *record)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < record->ncounts; i++)
        sum = pk_saturating_sum(sum, record->counts[i]);
    return pk_record_is_pseudo(record) ? 0 : sum;
}

uint64_t pk_record_max_count(const struct pk_record *record)
{
    uint64_t max = 0;
    for (size_t i = 0; i < record->ncounts; i++)
        max = PK_MAX(max, record->counts[i]);
    return max;
}

void pk_record_scale(const struct pk_record *record, struct pk_scaler *scaler)
{
    if (pk_record_is_pseudo(record))
        return;
    for (size_t i = 0; i < record->ncounts; i++)
        pk_scale(scaler, &record->counts[i], PK_MAX_COUNT);
    for (size_t i = 0; i < pk_record_nsites(record); i++)
        for (size_t j = 0; j < record->sites[i].count; j++)
            pk_scale(scaler, &record->sites[i].values[j].count, UINT64_MAX);
}

bool pk_record_detach(struct pk_record *record, struct pk_arena *arena)
{
    size_t nsites = pk_record_nsites(record);
    record->counts = pk_arena_copy(arena, record->counts, record->ncounts, sizeof *record->counts);
    record->bitmap = pk_arena_copy(arena, record->bitmap, record->bitmap_nbytes, 1);
    record->uniformity = pk_arena_copy(arena, record->uniformity, record->uniformity_nbytes, 1);
    record->sites = pk_arena_copy(arena, record->sites, nsites, sizeof *record->sites);
    bool ok = record->counts && record->bitmap && record->uniformity && record->sites;
    for (size_t i = 0; ok && i < nsites; i++) {
        struct pk_site *site = &record->sites[i];
        site->capacity = PK_MIN(site->capacity, site->count);
        site->values = pk_arena_copy(arena, site->values, site->count, sizeof *site->values);
        ok = site->values != NULL;
    }
    return ok;
}
