#include "sample/summarize.h"

#include "sample/sums.h"
#include "sample/walk.h"

static void add_lines(struct pk_summary *summary, const struct pk_counts *body)
{
    for (size_t i = 0; i < body->count; i++)
        if (body->items[i].function == PK_THE_LINE_ITSELF)
            pk_summary_add(summary, body->items[i].count);
}

/* An inlinee that was copied to its base profile is counted there, and not here. */
static bool is_copy(const struct pk_node *node)
{
    return !node->caller && node->samples.attributes & PK_DUPLICATED_INTO_BASE;
}

/* Leaves out the node's children. */
static void add_node(struct pk_summary *summary, const struct pk_node *node)
{
    if (node->caller) {
        summary->totals.nfunctions += node->samples.exist;
        summary->totals.max_function_count =
            PK_MAX(summary->totals.max_function_count, node->samples.head);
    }
    add_lines(summary, &node->samples.body);
}

static void add_with_inlinees(void *summaries, unsigned thread, const struct pk_node *node)
{
    if (is_copy(node))
        return;
    add_node((struct pk_summary *)summaries + thread, node);
    for (size_t i = 0; i < node->samples.inlinees.count; i++)
        add_with_inlinees(summaries, thread, node->samples.inlinees.items[i]);
}

static bool add_visited(void *summaries, struct pk_walker *walk, struct pk_visit visit)
{
    if (is_copy(visit.node))
        return true;
    add_node((struct pk_summary *)summaries + walk->thread, visit.node);
    return pk_visit_children(walk, &visit.node->samples.inlinees) &&
           pk_visit_children(walk, &visit.node->callees);
}

/* contexts may be NULL, if they are not listed yet. */
static bool add_sums_of_contexts(struct pk_sample_profile *profile, const pk_node_list *contexts,
                                 unsigned nthreads, struct pk_summary *summaries)
{
    pk_node_list listed = {0};
    const struct pk_summing summing = {.profile = profile,
                                       .nthreads = nthreads,
                                       .nodes = contexts ? contexts : &listed,
                                       .add = pk_add_context,
                                       .inspect = add_with_inlinees,
                                       .context = summaries};
    bool ok = (contexts || pk_list_contexts_on(nthreads, &profile->root, &listed)) &&
              pk_sum_by_function(&summing, NULL);
    free((void *)listed.items);
    return ok;
}

static struct pk_sample_summary *summarize(struct pk_sample_profile *profile,
                                           const pk_node_list *contexts, bool merges_contexts,
                                           const uint32_t *shares, size_t nshares)
{
    unsigned nthreads = pk_sample_threads(profile);
    struct pk_sample_summary *result = pk_arena_alloc(&profile->arena, sizeof *result);
    struct pk_cutoff *cutoffs = pk_arena_array(&profile->arena, nshares, sizeof *cutoffs);
    struct pk_summary *summaries = result && cutoffs ? calloc(nthreads, sizeof *summaries) : NULL;
    if (!summaries)
        return NULL;
    bool ok = merges_contexts && profile->kind.has_contexts
                  ? add_sums_of_contexts(profile, contexts, nthreads, summaries)
                  : pk_walk_in_any_order(nthreads, (struct pk_visit){.node = &profile->root},
                                         add_visited, summaries, NULL);
    pk_summary_join(summaries, nthreads);
    ok = ok && pk_summary_cutoffs(summaries, shares, nshares, cutoffs);
    *result = (struct pk_sample_summary){
        .totals = summaries->totals, .cutoffs = cutoffs, .ncutoffs = nshares};
    pk_summary_free(summaries);
    free(summaries);
    return ok ? result : NULL;
}

struct pk_sample_summary *pk_sample_summarize_at(struct pk_sample_profile *profile,
                                                 bool merges_contexts, const uint32_t *shares,
                                                 size_t nshares)
{
    return summarize(profile, NULL, merges_contexts, shares, nshares);
}

struct pk_sample_summary *pk_sample_summarize_listed(struct pk_sample_profile *profile,
                                                     const pk_node_list *contexts,
                                                     bool merges_contexts)
{
    return summarize(profile, contexts, merges_contexts, pk_default_cutoffs, PK_DEFAULT_NCUTOFFS);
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
