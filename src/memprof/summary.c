#include "memprof/summary.h"
#include "base/piles.h"
#include "memprof/entries.h"

#include <math.h>

enum { PILE_NENTRIES = 1 << 11 };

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

/* The allocations are dealt to piles by context, so each pile knows which is a context's first. */
struct summing {
    const struct pk_heap_thresholds *thresholds;
    const struct pk_heap_stacks *stacks;
    struct pk_keyed *entries; /* the context and allocation of each; zeros for a call site */
    struct pk_piles piles;
    struct pk_heap_summary *parts; /* one for each pile */
};

static void find_contexts(void *context, struct pk_heap_span span)
{
    const struct summing *s = context;
    for (size_t i = span.start; i < PK_MIN(span.end, span.function->allocations.count); i++) {
        const struct pk_heap_stack *stack = pk_stack_of_entry(span.function, i);
        s->entries[span.nbefore + i] = (struct pk_keyed){
            .key = s->stacks ? hash_of_sources(s->stacks, stack) : pk_scramble((uintptr_t)stack),
            .pointer = span.function->allocations.items[i]};
    }
}

static size_t pile_of(const void *context, size_t item)
{
    const struct summing *s = context;
    return pk_pile_of_hash(s->entries[item].key, s->piles.count);
}

static struct pk_error *summarize_pile(void *context, unsigned thread, size_t pile)
{
    (void)thread;
    const struct summing *s = context;
    struct pk_heap_summary part = {0};
    struct pk_map seen = {0};
    bool ok = true;
    for (size_t i = s->piles.starts[pile]; ok && i < s->piles.starts[pile + 1]; i++) {
        struct pk_keyed entry = s->entries[s->piles.items[i]];
        if (!entry.pointer || pk_map_get(&seen, entry.key))
            continue;
        add_context(&part, entry.pointer, s->thresholds);
        ok = pk_map_add(&seen, entry.key, entry.pointer);
    }
    s->parts[pile] = part;
    pk_map_free(&seen);
    return ok ? NULL : pk_error_nomem();
}

static void add_part(struct pk_heap_summary *summary, const struct pk_heap_summary *part)
{
    summary->ncontexts += part->ncontexts;
    summary->ncold += part->ncold;
    summary->nhot += part->nhot;
    summary->max_cold_nbytes = PK_MAX(summary->max_cold_nbytes, part->max_cold_nbytes);
    summary->max_warm_nbytes = PK_MAX(summary->max_warm_nbytes, part->max_warm_nbytes);
    summary->max_hot_nbytes = PK_MAX(summary->max_hot_nbytes, part->max_hot_nbytes);
}

bool pk_heap_summarize(const struct pk_heap_profile *profile,
                       const struct pk_heap_thresholds *thresholds,
                       const struct pk_heap_stacks *stacks, unsigned nthreads,
                       struct pk_heap_summary *summary)
{
    *summary = (struct pk_heap_summary){0};
    size_t count = pk_count_heap_entries(profile);
    nthreads = pk_heap_threads(nthreads, count);
    size_t npiles = PK_MIN(count / PILE_NENTRIES + 1, PK_MAX_NPILES);
    struct summing s = {.thresholds = thresholds,
                        .stacks = stacks,
                        .entries = calloc(count + 1, sizeof *s.entries),
                        .parts = calloc(npiles, sizeof *s.parts)};
    bool ok = s.entries && s.parts && pk_visit_heap_spans(profile, nthreads, find_contexts, &s);
    if (ok)
        ok = pk_deal(&s.piles, nthreads, count, npiles, pile_of, &s);
    if (ok)
        ok = !pk_for_each(nthreads, npiles, summarize_pile, &s);
    for (size_t pile = 0; ok && pile < npiles; pile++)
        add_part(summary, &s.parts[pile]);
    pk_piles_free(&s.piles);
    free(s.entries);
    free(s.parts);
    return ok;
}
