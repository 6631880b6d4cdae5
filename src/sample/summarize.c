#include "sample/summarize.h"

#include "sample/contexts.h"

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

static void add_contexts(struct pk_summary *summary, const struct pk_node *node)
{
    summary->totals.nfunctions += node->samples.exist;
    summary->totals.max_function_count =
        PK_MAX(summary->totals.max_function_count, node->samples.head);
    add_lines(summary, &node->samples);
    for (size_t i = 0; i < node->callees.count; i++)
        add_contexts(summary, pk_walk_to(&node->callees, i));
}

struct pk_sample_summary *pk_sample_summarize_at(struct pk_sample_profile *profile,
                                                 bool merges_contexts, const uint32_t *shares,
                                                 size_t nshares)
{
    struct pk_sample_summary *result = pk_arena_alloc(&profile->arena, sizeof *result);
    struct pk_cutoff *cutoffs = pk_arena_array(&profile->arena, nshares, sizeof *cutoffs);
    struct pk_summary summary = {0};
    bool ok = result && cutoffs;
    if (merges_contexts && profile->kind.has_contexts) {
        struct pk_sample_profile *merged = pk_sample_new(profile->functions);
        ok = ok && merged && pk_sum_contexts(merged, &profile->root, NULL);
        if (ok)
            add_contexts(&summary, &merged->root);
        pk_sample_free(merged);
    } else {
        add_contexts(&summary, &profile->root);
    }
    ok = ok && pk_summary_cutoffs(&summary, shares, nshares, cutoffs);
    if (ok)
        *result = (struct pk_sample_summary){summary.totals, cutoffs, nshares};
    pk_summary_free(&summary);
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
