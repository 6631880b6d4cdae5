#include "memprof/summary.h"

#include <math.h>

/* In single precision, so that a context on the border falls on the side where clang puts it. */
static float average(const struct pk_allocation *allocation, unsigned field)
{
    float total = (float)pk_value_of(allocation, field);
    uint64_t count = pk_value_of(allocation, PK_HEAP_ALLOC_COUNT);
    return count ? total / (float)count : total * INFINITY;
}

static void add_context(struct pk_heap_summary *summary, const struct pk_allocation *allocation,
                        const struct pk_heap_thresholds *thresholds)
{
    float density = average(allocation, PK_HEAP_LIFETIME_DENSITY) / 100; /* stored in hundredths */
    float milliseconds = average(allocation, PK_HEAP_TOTAL_LIFETIME);
    uint64_t *max_nbytes = &summary->max_warm_nbytes;
    summary->ncontexts++;
    if (allocation->schema != PK_SCHEMA_OF_15 && density < (float)thresholds->cold_density &&
        milliseconds >= (float)(thresholds->cold_seconds * UINT64_C(1000))) {
        summary->ncold++;
        max_nbytes = &summary->max_cold_nbytes;
    } else if (thresholds->finds_hot && density > (float)thresholds->hot_density) {
        summary->nhot++;
        max_nbytes = &summary->max_hot_nbytes;
    }
    *max_nbytes = PK_MAX(*max_nbytes, pk_value_of(allocation, PK_HEAP_TOTAL_SIZE));
}

/* Of the places in the source, and not of whether each was inlined. */
static uint64_t hash_of_sources(const struct pk_heap_stacks *stacks,
                                const struct pk_heap_stack *stack)
{
    uint64_t hash = stack->depth;
    for (size_t i = 0; i < stack->depth; i++) {
        const struct pk_heap_frame *frame = stacks->frames.items[stack->frames[i]];
        hash = pk_scramble(hash ^ frame->function);
        hash = pk_scramble(hash ^ ((uint64_t)frame->column << 32 | frame->line_offset));
    }
    return hash;
}

bool pk_heap_summarize(const struct pk_heap_profile *profile,
                       const struct pk_heap_thresholds *thresholds,
                       const struct pk_heap_stacks *stacks, struct pk_heap_summary *summary)
{
    *summary = (struct pk_heap_summary){0};
    struct pk_map seen = {0};
    bool ok = true;
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct pk_heap_function *function = profile->functions.items[i];
        for (size_t j = 0; ok && j < function->allocations.count; j++) {
            const struct pk_allocation *allocation = function->allocations.items[j];
            size_t nseen = seen.count;
            uint64_t key =
                stacks ? hash_of_sources(stacks, allocation->stack) : (uintptr_t)allocation->stack;
            ok = pk_map_add(&seen, key, allocation);
            if (seen.count > nseen)
                add_context(summary, allocation, thresholds);
        }
    }
    pk_map_free(&seen);
    return ok;
}
