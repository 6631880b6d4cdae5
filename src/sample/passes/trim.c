/* trim.c - passes that remove contexts: the cold ones, and those that a filter rejects. */
#include "sample/contexts.h"
#include "sample/passes/passes.h"

static const char during[] = "merging cold contexts";

/*
 * Empties the cold contexts. If the policy merges, each is added to its tail, the context of just
 * its last few frames. The tails wait in another tree, or one could be taken for cold in its turn.
 */
static bool take_cold(const pk_node_list *contexts, struct pk_cold_policy policy,
                      struct pk_sample_profile *tails, struct pk_backlog *backlog,
                      const struct pk_listener *listener)
{
    for (size_t i = 0; i < contexts->count; i++) {
        struct pk_node *context = contexts->items[i];
        if (context->samples.total >= policy.threshold ||
            (policy.only_bases && context->caller->caller))
            continue;
        struct pk_samples cold = pk_samples_take(context);
        if (!policy.merges)
            continue;
        struct pk_tally tally = pk_deferring_tally(backlog, context);
        struct pk_node *tail = pk_context_tail(&tails->root, context, policy.nframes, tally.arena);
        if (!tail)
            return false;
        tail->samples.exist = true; /* attributes describe one context, not the sum */
        pk_samples_add(&tail->samples, &cold, &tally);
        if (!pk_sample_report(tails, context, &tally, during, listener))
            return false;
    }
    return true;
}

/* A tail that is still cold survives trimming only by joining a context that was hot. */
static bool return_tails(struct pk_sample_profile *profile, const pk_node_list *tails,
                         struct pk_cold_policy policy, const struct pk_listener *listener)
{
    struct pk_tally tally = pk_sample_tally(profile, 1);
    for (size_t i = 0; i < tails->count; i++) {
        const struct pk_node *tail = tails->items[i];
        struct pk_node *home = pk_context_tail(&profile->root, tail, policy.nframes, tally.arena);
        if (home &&
            (home->samples.exist || !policy.trims || tail->samples.total >= policy.threshold))
            pk_samples_add(&home->samples, &tail->samples, &tally);
        if (!home || !pk_sample_report(profile, home, &tally, during, listener))
            return false;
    }
    return true;
}

bool pk_merge_and_trim_cold(struct pk_sample_profile *profile, struct pk_cold_policy policy,
                            const struct pk_listener *listener)
{
    if (!policy.merges && !policy.trims)
        return true;
    struct pk_sample_profile *tails = pk_sample_new(profile->functions);
    pk_node_list contexts = {0};
    if (!tails)
        return false;
    struct pk_backlog backlog = {.arena = &tails->arena};
    bool ok = pk_list_contexts(&profile->root, &contexts) &&
              take_cold(&contexts, policy, tails, &backlog, listener);
    ok = pk_sample_settle(tails, &backlog, during, listener) && ok;
    contexts.count = 0;
    ok = ok && pk_list_contexts(&tails->root, &contexts) &&
         return_tails(profile, &contexts, policy, listener);
    free(contexts.items);
    pk_sample_free(tails);
    return ok;
}

/* A function known only by its MD5 also matches a pattern that is exactly its name. */
static bool matches(const struct pk_pattern *pattern, const struct pk_node *context,
                    const char *text, bool *out_of_memory)
{
    uint64_t md5;
    return pk_pattern_matches(pattern, text, out_of_memory) ||
           (pk_parse_decimal(pk_text_of(text), &md5) && md5 == context->function &&
            md5 == pk_md5(pk_text_of(pattern->source)));
}

bool pk_sample_filter(struct pk_sample_profile *profile, const struct pk_filter *filter,
                      const struct pk_listener *listener)
{
    if (!pk_filter_is_active(filter))
        return true;
    pk_node_list contexts = {0};
    struct pk_sink name = PK_MEMORY_SINK;
    size_t nremoved = 0;
    bool out_of_memory = false;
    bool ok = pk_list_contexts(&profile->root, &contexts);
    for (size_t i = 0; ok && i < contexts.count; i++) {
        struct pk_node *context = contexts.items[i];
        const char *text = pk_context_string(&name, profile->functions, context);
        ok = text != NULL;
        if (ok &&
            ((filter->drop.source && matches(&filter->drop, context, text, &out_of_memory)) ||
             (filter->keep.source && !matches(&filter->keep, context, text, &out_of_memory)))) {
            pk_samples_take(context);
            nremoved++;
        }
    }
    ok = ok && !out_of_memory;
    if (ok)
        pk_filter_report(listener, nremoved, contexts.count);
    pk_sink_free(&name);
    free(contexts.items);
    return ok;
}
