#include "sample/summarize.h"

#include "base/threads.h"
#include "sample/sums.h"
#include "sample/walk.h"

/* An inlinee that was copied to its base profile is counted there, and not here. */
static void add_lines(struct pk_summary *summary, const struct pk_samples *samples)
{
    for (size_t i = 0; i < samples->body.count; i++)
        if (samples->body.items[i].function == PK_THE_LINE_ITSELF)
            pk_summary_add(summary, samples->body.items[i].count);
    for (size_t i = 0; i < samples->inlinees.count; i++)
        if (!(pk_walk_to(&samples->inlinees, i)->samples.attributes & PK_DUPLICATED_INTO_BASE))
            add_lines(summary, &samples->inlinees.items[i]->samples);
}

struct thread_summary {
    struct pk_summary summary;
    char keep_neighbours_apart[PK_CACHE_LINE_NBYTES];
};

static void add_function(void *summaries, unsigned thread, const struct pk_node *node)
{
    struct pk_summary *summary = &((struct thread_summary *)summaries)[thread].summary;
    summary->totals.nfunctions += node->samples.exist;
    summary->totals.max_function_count =
        PK_MAX(summary->totals.max_function_count, node->samples.head);
    add_lines(summary, &node->samples);
}

static bool add_context(void *summaries, struct pk_walker *walk, struct pk_visit visit)
{
    add_function(summaries, walk->thread, visit.node);
    return pk_visit_children(walk, &visit.node->callees);
}

static bool add_sums_of_contexts(struct pk_sample_profile *profile, unsigned nthreads,
                                 struct thread_summary *summaries)
{
    pk_node_list contexts = {0};
    const struct pk_summing summing = {.profile = profile,
                                       .nthreads = nthreads,
                                       .nodes = &contexts,
                                       .add = pk_add_context,
                                       .inspect = add_function,
                                       .context = summaries};
    bool ok = pk_list_contexts_on(nthreads, &profile->root, &contexts) &&
              pk_sum_by_function(&summing, NULL);
    free((void *)contexts.items);
    return ok;
}

/* Leaves each large count once, with its frequency, so that little remains for one thread to sort.
 */
static struct pk_error *compact(void *summaries, unsigned thread, size_t index)
{
    (void)thread;
    struct pk_summary *summary = &((struct thread_summary *)summaries)[index].summary;
    struct pk_keyed *large = summary->large.items;
    if (summary->out_of_memory || !pk_sort_keyed(large, summary->large.count))
        return pk_error_nomem();
    size_t nkept = 0;
    for (size_t i = 0; i < summary->large.count; i++) {
        if (nkept && large[nkept - 1].key == large[i].key)
            large[nkept - 1].number += large[i].number;
        else
            large[nkept++] = large[i];
    }
    summary->large.count = nkept;
    return NULL;
}

/* Frees the part. */
static void absorb(struct pk_summary *whole, struct pk_summary *part)
{
    struct pk_summary_totals *totals = &whole->totals;
    totals->nfunctions += part->totals.nfunctions;
    totals->ncounts += part->totals.ncounts;
    totals->total = pk_saturating_sum(totals->total, part->totals.total);
    totals->max_count = PK_MAX(totals->max_count, part->totals.max_count);
    totals->max_function_count =
        PK_MAX(totals->max_function_count, part->totals.max_function_count);
    for (size_t i = 0; i < PK_COUNT_OF(whole->small); i++)
        whole->small[i] += part->small[i];
    whole->out_of_memory |= !PK_VEC_APPEND(&whole->large, part->large.items, part->large.count);
    pk_summary_free(part);
}

struct pk_sample_summary *pk_sample_summarize_at(struct pk_sample_profile *profile,
                                                 bool merges_contexts, const uint32_t *shares,
                                                 size_t nshares)
{
    unsigned nthreads = pk_sample_threads(profile);
    struct pk_sample_summary *result = pk_arena_alloc(&profile->arena, sizeof *result);
    struct pk_cutoff *cutoffs = pk_arena_array(&profile->arena, nshares, sizeof *cutoffs);
    struct thread_summary *summaries =
        result && cutoffs ? calloc(nthreads, sizeof *summaries) : NULL;
    if (!summaries)
        return NULL;
    bool ok = merges_contexts && profile->kind.has_contexts
                  ? add_sums_of_contexts(profile, nthreads, summaries)
                  : pk_walk_tree(nthreads, (struct pk_visit){.node = &profile->root}, add_context,
                                 summaries, NULL);
    ok = ok && !pk_for_each(nthreads, nthreads, compact, summaries);
    struct pk_summary *whole = &summaries[0].summary;
    for (size_t i = 1; i < nthreads; i++)
        absorb(whole, &summaries[i].summary);
    ok = ok && pk_summary_cutoffs(whole, shares, nshares, cutoffs);
    *result = (struct pk_sample_summary){
        .totals = whole->totals, .cutoffs = cutoffs, .ncutoffs = nshares};
    pk_summary_free(whole);
    free(summaries);
    return ok ? result : NULL;
}

struct pk_sample_summary *pk_sample_summarize(struct pk_sample_profile *profile,
                                              bool merges_contexts)
{
    return pk_sample_summarize_at(profile, merges_contexts, pk_default_cutoffs,
                                  PK_DEFAULT_NCUTOFFS);
}

const struct pk_sample_summary *pk_sample_own_summary(struct pk_sample_profile *profile,
                                                      bool merges_contexts)
{
    return profile->stored_summary ? profile->stored_summary
                                   : pk_sample_summarize(profile, merges_contexts);
}

uint64_t pk_count_at(const struct pk_sample_summary *summary, uint32_t share)
{
    for (size_t i = 0; i < summary->ncutoffs; i++)
        if (summary->cutoffs[i].share >= share)
            return summary->cutoffs[i].min_count;
    return 0;
}

struct pk_error *pk_threshold_in(const struct pk_sample_summary *summary,
                                 const struct pk_summary_settings *settings, bool is_hot,
                                 uint64_t *threshold)
{
    uint32_t share = is_hot ? settings->hot_cutoff : settings->cold_cutoff;
    size_t index;
    *threshold = is_hot ? settings->hot_count : settings->cold_count;
    if (*threshold == PK_COUNT_NOT_GIVEN)
        *threshold = pk_count_at(summary, share);
    return pk_find_cutoff(pk_default_cutoffs, PK_DEFAULT_NCUTOFFS, share, is_hot, &index);
}

/* A count that the user gave needs no summary, and making one walks the whole profile. */
static struct pk_error *find_threshold(struct pk_sample_profile *profile,
                                       const struct pk_summary_settings *settings, bool is_hot,
                                       uint64_t *threshold)
{
    const struct pk_sample_summary *summary = &(struct pk_sample_summary){0};
    if ((is_hot ? settings->hot_count : settings->cold_count) == PK_COUNT_NOT_GIVEN)
        summary = is_hot ? pk_sample_own_summary(profile, settings->merges_contexts)
                         : pk_sample_summarize(profile, settings->merges_contexts);
    return summary ? pk_threshold_in(summary, settings, is_hot, threshold) : pk_error_nomem();
}

struct pk_error *pk_cold_threshold(struct pk_sample_profile *profile,
                                   const struct pk_summary_settings *settings, uint64_t *threshold)
{
    return find_threshold(profile, settings, false, threshold);
}

struct pk_error *pk_hot_threshold(struct pk_sample_profile *profile,
                                  const struct pk_summary_settings *settings, uint64_t *threshold)
{
    return find_threshold(profile, settings, true, threshold);
}
