#include "memprof/fields.h"

#include "base/bytes.h"

const struct pk_field_description pk_heap_fields[PK_HEAP_END_OF_FIELDS] = {
    [PK_HEAP_ALLOC_COUNT] = {"AllocCount", 4, PK_KEEP_SUM},
    {"TotalAccessCount", 8, PK_KEEP_SUM},
    {"MinAccessCount", 8, PK_KEEP_LEAST},
    [PK_HEAP_MAX_ACCESS_COUNT] = {"MaxAccessCount", 8, PK_KEEP_MOST},
    [PK_HEAP_TOTAL_SIZE] = {"TotalSize", 8, PK_KEEP_SUM},
    [PK_HEAP_MIN_SIZE] = {"MinSize", 4, PK_KEEP_LEAST},
    {"MaxSize", 4, PK_KEEP_MOST},
    [PK_HEAP_ALLOC_TIME] = {"AllocTimestamp", 4, PK_KEEP_LAST},
    [PK_HEAP_DEALLOC_TIME] = {"DeallocTimestamp", 4, PK_KEEP_LAST},
    [PK_HEAP_TOTAL_LIFETIME] = {"TotalLifetime", 8, PK_KEEP_SUM},
    [PK_HEAP_MIN_LIFETIME] = {"MinLifetime", 4, PK_KEEP_LEAST},
    {"MaxLifetime", 4, PK_KEEP_MOST},
    [PK_HEAP_ALLOC_CPU] = {"AllocCpuId", 4, PK_KEEP_LAST},
    [PK_HEAP_DEALLOC_CPU] = {"DeallocCpuId", 4, PK_KEEP_LAST},
    {"NumMigratedCpu", 4, PK_KEEP_FIRST},
    [PK_HEAP_NOVERLAPS] = {"NumLifetimeOverlaps", 4, PK_KEEP_FIRST},
    [PK_HEAP_NSAME_ALLOC_CPU] = {"NumSameAllocCpu", 4, PK_KEEP_FIRST},
    [PK_HEAP_NSAME_DEALLOC_CPU] = {"NumSameDeallocCpu", 4, PK_KEEP_FIRST},
    {"DataTypeId", 8, PK_KEEP_FIRST},
    [PK_HEAP_ACCESS_DENSITY] = {"TotalAccessDensity", 8, PK_KEEP_SUM},
    {"MinAccessDensity", 4, PK_KEEP_LEAST},
    {"MaxAccessDensity", 4, PK_KEEP_MOST},
    [PK_HEAP_LIFETIME_DENSITY] = {"TotalLifetimeAccessDensity", 8, PK_KEEP_SUM},
    {"MinLifetimeAccessDensity", 4, PK_KEEP_LEAST},
    {"MaxLifetimeAccessDensity", 4, PK_KEEP_MOST},
    [PK_HEAP_HISTOGRAM_SIZE] = {"AccessHistogramSize", 4, PK_KEEP_MOST},
    [PK_HEAP_HISTOGRAM_ADDRESS] = {"AccessHistogram", 8, PK_KEEP_FIRST},
};

static void add_to(struct pk_heap_values *values, unsigned field, uint64_t amount)
{
    bool saturated;
    values->of[field] =
        pk_add_weighted(values->of[field], amount, 1, pk_field_limit(field), &saturated);
}

void pk_heap_values_add(struct pk_heap_values *values, const struct pk_heap_values *later)
{
    uint64_t *ours = values->of;
    const uint64_t *theirs = later->of;
    /* These three compare the two measurements, so they come before either changes. */
    add_to(values, PK_HEAP_NOVERLAPS, theirs[PK_HEAP_ALLOC_TIME] < ours[PK_HEAP_DEALLOC_TIME]);
    add_to(values, PK_HEAP_NSAME_ALLOC_CPU, theirs[PK_HEAP_ALLOC_CPU] == ours[PK_HEAP_ALLOC_CPU]);
    add_to(values, PK_HEAP_NSAME_DEALLOC_CPU,
           theirs[PK_HEAP_DEALLOC_CPU] == ours[PK_HEAP_DEALLOC_CPU]);
    for (unsigned field = PK_HEAP_FIRST_FIELD; field < PK_HEAP_END_OF_FIELDS; field++) {
        enum pk_field_combination how = pk_heap_fields[field].combination;
        if (how == PK_KEEP_SUM)
            add_to(values, field, theirs[field]);
        else if (how == PK_KEEP_LAST || (how == PK_KEEP_LEAST && theirs[field] < ours[field]) ||
                 (how == PK_KEEP_MOST && theirs[field] > ours[field]))
            ours[field] = theirs[field];
    }
}
