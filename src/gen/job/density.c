#include "gen/job/density.h"

#include "base/threads.h"
#include "sample/contexts.h"

struct measuring {
    const pk_node_list *contexts;
    struct pk_blocks *measures;
};

static struct pk_error *measure_context(void *context, unsigned thread, size_t index)
{
    (void)thread;
    const struct measuring *job = context;
    struct pk_blocks measure = {0}; /* neighbours in the array belong to other threads */
    pk_gather_blocks(&measure, &job->contexts->items[index]->samples, 0);
    job->measures[index] = measure;
    return NULL;
}

/* With a threshold of 0 every line is hot, so nhot is the number of lines. */
static double density_of(struct pk_blocks measure)
{
    return (double)measure.sum / (double)PK_MAX(measure.nhot, 1);
}

bool pk_profile_density(const struct pk_sample_profile *profile, int64_t cutoff, unsigned nthreads,
                        double *density)
{
    pk_node_list contexts = {0};
    uint64_t total = 0;
    bool ok = pk_list_contexts(&profile->root, &contexts);
    struct pk_blocks *measures = calloc(contexts.count + 1, sizeof *measures);
    struct pk_keyed *densest = calloc(contexts.count + 1, sizeof *densest);
    ok = ok && measures && densest;
    if (ok)
        pk_for_each(nthreads, contexts.count, measure_context,
                    &(struct measuring){&contexts, measures});
    for (size_t i = 0; ok && i < contexts.count; i++) {
        densest[i] = (struct pk_keyed){pk_largest_first(density_of(measures[i])), .number = i};
        total = pk_saturating_sum(total, measures[i].sum);
    }
    ok = ok && pk_sort_keyed(densest, contexts.count);
    *density = 0;
    float wanted = (float)total * (float)cutoff / (float)PK_CUTOFF_SCALE; /* rounded as in LLVM */
    uint64_t sum = 0;
    for (size_t i = 0; ok && i < contexts.count && (float)sum < wanted; i++) {
        sum = pk_saturating_sum(sum, measures[densest[i].number].sum);
        *density = density_of(measures[densest[i].number]);
    }
    free(measures);
    free((void *)contexts.items);
    free(densest);
    return ok;
}
