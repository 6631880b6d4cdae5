#include "instr/merge/layout_sums.h"

enum { FUNCTIONS_PER_RANGE = 2048 };

struct pk_layout_sums {
    struct pk_raw_counts counts;
    struct pk_source source;
    uint64_t bound; /* no sum is larger */
};

/* Makes the sums if need be, and counts a run in them, unless it is declined. */
static enum pk_sum_result admit(struct pk_layout_sums **sums, const struct pk_raw_run *run,
                                struct pk_source source, uint64_t weight, uint64_t limit,
                                struct pk_arena *arena)
{
    if (!*sums) {
        struct pk_layout_sums *fresh = pk_arena_zeros(arena, 1, sizeof *fresh);
        if (!fresh || !pk_raw_counts_init(&fresh->counts, &run->known->layout, arena))
            return PK_SUM_OUT_OF_MEMORY;
        *sums = fresh;
    }
    /* One checked addition, of the bounds, spares the vector loop a check for each counter. */
    bool may_saturate = false;
    uint64_t bound = pk_add_weighted((*sums)->bound, run->bound, weight, limit, &may_saturate);
    if (may_saturate || run->part.uniform.count)
        return PK_SUM_DECLINED;
    (*sums)->bound = bound;
    pk_source_add(&(*sums)->source, source);
    return PK_SUM_ADDED;
}

/* A run that is being added, a share of its counters, bitmap and sites at a time. */
struct addition {
    const struct pk_raw_run *run;
    const struct pk_kernels *kernels;
    uint64_t weight;
    size_t nshares;
    struct pk_raw_site *next_site; /* the list runs by falling index */
};

static size_t start_of(const struct addition *a, size_t share, size_t count)
{
    return (size_t)((uint64_t)count * share / a->nshares);
}

/* Shares are added from the last to the first. */
static bool add_share(struct addition *a, size_t share, struct pk_raw_counts *sums,
                      struct pk_arena *arena)
{
    const struct pk_raw_part *part = &a->run->part;
    size_t start = start_of(a, share, part->counters.count);
    size_t count = start_of(a, share + 1, part->counters.count) - start;
    a->kernels->add_weighted(sums->counters + start, a->run->counters + start * 8, count,
                             a->weight);
    pk_raw_shed(part, &part->counters, part->counter_nbytes, start, count);
    for (size_t i = start_of(a, share, part->bitmap.count),
                end = start_of(a, share + 1, part->bitmap.count);
         i < end; i++)
        sums->bitmap[i] |= part->bitmap.data[i];
    struct pk_adder adder = {.arena = arena, .weight = a->weight};
    for (size_t first = start_of(a, share, a->run->known->layout.nsites);
         a->next_site && a->next_site->index >= first; a->next_site = a->next_site->next)
        pk_site_add(&sums->sites[a->next_site->index], &a->next_site->site, &adder);
    return !adder.out_of_memory;
}

enum pk_sum_result pk_layout_sums_add(const struct pk_raw_run *run, struct pk_source source,
                                      uint64_t weight, uint64_t limit,
                                      const struct pk_kernels *kernels)
{
    struct pk_known_layout *known = run->known;
    struct pk_shared_layout *shared = known->shared;
    struct addition addition = {run, kernels, weight, shared ? PK_NSTRIPES : 1, run->sites};
    enum pk_sum_result result;
    if (!shared) {
        struct pk_arena *arena = &known->layout.arena;
        result = admit(&known->sums, run, source, weight, limit, arena);
        return result != PK_SUM_ADDED || add_share(&addition, 0, &known->sums->counts, arena)
                   ? result
                   : PK_SUM_OUT_OF_MEMORY;
    }
    pk_mutex_lock(&shared->whole.lock);
    result = admit(&known->sums, run, source, weight, limit, &shared->whole.arena);
    pk_mutex_unlock(&shared->whole.lock);
    for (size_t share = PK_NSTRIPES; result == PK_SUM_ADDED && share--;) {
        struct pk_stripe *stripe = &shared->stripes[share];
        pk_mutex_lock(&stripe->lock);
        if (!add_share(&addition, share, &known->sums->counts, &stripe->arena))
            result = PK_SUM_OUT_OF_MEMORY;
        pk_mutex_unlock(&stripe->lock);
    }
    return result;
}

void pk_layout_sums_drain(struct pk_known_layout *known, uint8_t *counters, uint8_t *bitmap)
{
    struct pk_layout_sums *sums = known->sums;
    const struct pk_raw_part *model = &known->layout.model;
    for (size_t i = 0; i < model->counters.count; i++) {
        /* Loading in the file's byte order swaps the bytes just as storing in it would. */
        uint64_t ordered = pk_load64(&sums->counts.counters[i], model->big_endian);
        memcpy(counters + i * sizeof ordered, &ordered, sizeof ordered);
        sums->counts.counters[i] = 0;
    }
    memcpy(bitmap, sums->counts.bitmap, model->bitmap.count);
    memset(sums->counts.bitmap, 0, model->bitmap.count);
    *sums = (struct pk_layout_sums){.counts = sums->counts};
}

struct folding {
    const struct pk_known_layout *known;
    struct pk_totals *totals;
};

static struct pk_error *fold_range(void *context, unsigned thread, struct pk_range range)
{
    const struct folding *folding = context;
    const struct pk_layout_sums *sums = folding->known->sums;
    const struct pk_raw_layout *layout = &folding->known->layout;
    for (size_t i = range.start; i < range.end; i++) {
        if (i + 2 * PK_TOTALS_LOOKAHEAD < range.end)
            pk_totals_prefetch(layout->functions[i + PK_TOTALS_LOOKAHEAD].name,
                               layout->functions[i + 2 * PK_TOTALS_LOOKAHEAD].name);
        struct pk_record record = pk_raw_layout_record(layout, i, &sums->counts);
        if (record.ncounts && !pk_totals_add(&folding->totals[thread], &record,
                                             layout->model.origin, sums->source, 1))
            return pk_error_nomem();
    }
    return NULL;
}

bool pk_layout_sums_fold(struct pk_known_layout *known, struct pk_totals *totals, unsigned nthreads)
{
    struct folding folding = {.known = known, .totals = totals};
    size_t count = known->sums && known->sums->source.count ? known->layout.nfunctions : 0;
    bool ok = !pk_for_ranges(nthreads, count, FUNCTIONS_PER_RANGE, fold_range, &folding);
    known->sums = NULL;
    return ok;
}
