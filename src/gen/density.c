#include "gen/density.h"

#include "base/ratio.h"
#include "sample/contexts.h"

struct measure {
    uint64_t nsamples, nlines;
};

static void add_lines(struct measure *measure, const struct pk_samples *samples)
{
    for (size_t i = 0; i < samples->body.count; i++) {
        if (samples->body.items[i].function == PK_THE_LINE_ITSELF) {
            measure->nsamples = pk_saturating_sum(measure->nsamples, samples->body.items[i].count);
            measure->nlines++;
        }
    }
    for (size_t i = 0; i < samples->inlinees.count; i++)
        add_lines(measure, &samples->inlinees.items[i]->samples);
}

/* The bits of a positive double order as it does. Their complement puts the largest first. */
union sortable {
    double value;
    uint64_t bits;
};

bool pk_profile_density(const struct pk_sample_profile *profile, int64_t cutoff, double *density)
{
    pk_node_list contexts = {0};
    PK_VEC(struct pk_keyed) densest = {0};
    uint64_t total = 0;
    bool ok = pk_list_contexts(&profile->root, PK_EVERY_FUNCTION, &contexts);
    for (size_t i = 0; ok && i < contexts.count; i++) {
        struct measure measure = {0};
        add_lines(&measure, &contexts.items[i]->samples);
        union sortable own = {(double)measure.nsamples / (double)PK_MAX(measure.nlines, 1)};
        ok = PK_VEC_PUSH(&densest, (struct pk_keyed){~own.bits, {measure.nsamples}});
        total = pk_saturating_sum(total, measure.nsamples);
    }
    ok = ok && pk_sort_keyed(densest.items, densest.count);
    *density = 0;
    float wanted = (float)total * (float)cutoff / (float)PK_CUTOFF_SCALE; /* rounded as in LLVM */
    uint64_t sum = 0;
    for (size_t i = 0; ok && i < densest.count && (float)sum < wanted; i++) {
        sum = pk_saturating_sum(sum, densest.items[i].number);
        *density = (union sortable){.bits = ~densest.items[i].key}.value;
    }
    free((void *)contexts.items);
    free(densest.items);
    return ok;
}
