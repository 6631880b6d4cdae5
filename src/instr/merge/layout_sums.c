#include "instr/merge/layout_sums.h"

struct pk_layout_sums {
    struct pk_raw_counts counts;
    struct pk_source source;
    uint64_t bound; /* no sum is larger */
};

static struct pk_layout_sums *sums_of(struct pk_known_layout *known)
{
    if (known->sums)
        return known->sums;
    struct pk_arena *arena = &known->layout.arena;
    struct pk_layout_sums *sums = pk_arena_zeros(arena, 1, sizeof *sums);
    if (sums && pk_raw_counts_init(&sums->counts, &known->layout, arena))
        known->sums = sums;
    return known->sums;
}

enum pk_sum_result pk_layout_sums_add(const struct pk_raw_run *run, struct pk_source source,
                                      uint64_t weight, uint64_t limit,
                                      const struct pk_kernels *kernels)
{
    const struct pk_raw_part *part = &run->part;
    struct pk_layout_sums *sums = sums_of(run->known);
    if (!sums)
        return PK_SUM_OUT_OF_MEMORY;
    /* One checked addition, of the bounds, spares the vector loop a check for each counter. */
    bool may_saturate = false;
    uint64_t bound = pk_add_weighted(sums->bound, run->bound, weight, limit, &may_saturate);
    if (may_saturate || part->uniform.count)
        return PK_SUM_DECLINED;

    sums->bound = bound;
    pk_source_add(&sums->source, source);
    kernels->add_weighted(sums->counts.counters, run->counters, part->counters.count, weight);
    for (size_t i = 0; i < part->bitmap.count; i++)
        sums->counts.bitmap[i] |= part->bitmap.data[i];
    struct pk_adder adder = {.arena = &run->known->layout.arena, .weight = weight};
    for (struct pk_raw_site *site = run->sites; site; site = site->next)
        pk_site_add(&sums->counts.sites[site->index], &site->site, &adder);
    return adder.out_of_memory ? PK_SUM_OUT_OF_MEMORY : PK_SUM_ADDED;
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

bool pk_layout_sums_fold(struct pk_known_layout *known, struct pk_totals *totals)
{
    const struct pk_layout_sums *sums = known->sums;
    const struct pk_raw_layout *layout = &known->layout;
    known->sums = NULL;
    size_t count = sums && sums->source.count ? layout->nfunctions : 0;
    for (size_t i = 0; i < count; i++) {
        if (i + 2 * PK_TOTALS_LOOKAHEAD < count)
            pk_totals_prefetch(layout->functions[i + PK_TOTALS_LOOKAHEAD].name,
                               layout->functions[i + 2 * PK_TOTALS_LOOKAHEAD].name);
        struct pk_record record = pk_raw_layout_record(layout, i, &sums->counts);
        if (record.ncounts &&
            !pk_totals_add(totals, &record, layout->model.origin, sums->source, 1))
            return false;
    }
    return true;
}
