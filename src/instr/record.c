#include "instr/record.h"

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
    pk_add_counts(record->counts, source, limit, adder);
    record->marks |= source->marks;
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
    for (size_t i = 0; ok && i < nsites; i++)
        ok = pk_site_detach(&record->sites[i], arena);
    return ok;
}
