#include "gen/job/density.h"

#include "base/ratio.h"
#include "base/threads.h"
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
        add_lines(measure, &pk_walk_to(&samples->inlinees, i)->samples);
}

struct measuring {
    const pk_node_list *contexts;
    struct measure *measures;
};

static struct pk_error *measure_context(void *context, unsigned thread, size_t index)
{
    (void)thread;
    const struct measuring *job = context;
    struct measure measure = {0}; /* neighbours in the array belong to other threads */
    add_lines(&measure, &job->contexts->items[index]->samples);
    job->measures[index] = measure;
    return NULL;
}

static double density_of(struct measure measure)
{
    return (double)measure.nsamples / (double)PK_MAX(measure.nlines, 1);
}

bool pk_profile_density(const struct pk_sample_profile *profile, int64_t cutoff, unsigned nthreads,
                        double *density)
{
    pk_node_list contexts = {0};
    uint64_t total = 0;
    bool ok = pk_list_contexts(&profile->root, &contexts);
    struct measure *measures = calloc(contexts.count + 1, sizeof *measures);
    struct pk_keyed *densest = calloc(contexts.count + 1, sizeof *densest);
    ok = ok && measures && densest;
    if (ok)
        pk_for_each(nthreads, contexts.count, measure_context,
                    &(struct measuring){&contexts, measures});
    for (size_t i = 0; ok && i < contexts.count; i++) {
        densest[i] = (struct pk_keyed){pk_largest_first(density_of(measures[i])), .number = i};
        total = pk_saturating_sum(total, measures[i].nsamples);
    }
    ok = ok && pk_sort_keyed(densest, contexts.count);
    *density = 0;
    float wanted = (float)total * (float)cutoff / (float)PK_CUTOFF_SCALE; /* rounded as in LLVM */
    uint64_t sum = 0;
    for (size_t i = 0; ok && i < contexts.count && (float)sum < wanted; i++) {
        sum = pk_saturating_sum(sum, measures[densest[i].number].nsamples);
        *density = density_of(measures[densest[i].number]);
    }
    free(measures);
    free((void *)contexts.items);
    free(densest);
    return ok;
}
