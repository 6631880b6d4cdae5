/* trim.c - passes that remove contexts: the cold ones, and those that a filter rejects. */
#include "base/threads.h"
#include "sample/contexts.h"
#include "sample/passes/passes.h"
#include "sample/sums.h"
#include "sample/walk.h"

static const char during[] = "merging cold contexts";

/*
 * Merging adds each cold context to its tail, the context of just its last few frames. The tails
 * wait in trees of their own, or one could be taken for cold in its turn.
 */
struct trimming {
    struct pk_sample_profile *profile;
    struct pk_cold_policy policy;
    unsigned nthreads;
    pk_node_list tails; /* their outermost frames */

    struct pk_sum_faults faults;
};

/* Lists the cold contexts if they are to be merged, and otherwise empties them. */
static bool find_cold(void *context, struct pk_walker *walk, struct pk_visit visit)
{
    const struct pk_cold_policy *policy = context;
    struct pk_node *node = visit.node;
    if (node->samples.exist && node->samples.total < policy->threshold &&
        !(policy->only_bases && node->caller->caller)) {
        if (policy->merges)
            pk_list_node(walk, node);
        else
            pk_samples_take(node);
    }
    return pk_visit_children(walk, &node->callees);
}

static bool begins_tail(const struct pk_node *frame, size_t nframes)
{
    return nframes <= 1 || !frame->caller->caller;
}

static uint64_t first_function_of_tail(const void *context, const struct pk_node *frame)
{
    const struct trimming *trimming = context;
    for (size_t nframes = trimming->policy.nframes; !begins_tail(frame, nframes); nframes--)
        frame = frame->caller;
    return frame->function;
}

/* Finds or makes the tail below its outermost frame. NULL if memory runs out. */
static struct pk_node *tail_below(struct pk_node *top, const struct pk_node *context,
                                  size_t nframes, struct pk_arena *arena)
{
    if (begins_tail(context, nframes))
        return top;
    struct pk_node *caller = tail_below(top, context->caller, nframes - 1, arena);
    return caller ? pk_callee(caller, context->location, context->function, arena) : NULL;
}

static void add_to_tail(const void *context, struct pk_addend *addend)
{
    const struct trimming *trimming = context;
    addend->sum =
        tail_below(addend->sum, addend->node, trimming->policy.nframes, addend->tally.arena);
    addend->tally.out_of_memory |= !addend->sum;
    if (addend->sum)
        pk_add_context(NULL, addend);
    pk_samples_take(addend->node);
}

/* A tail that is still cold survives trimming only by joining a context that was hot. */
static bool return_tail(struct trimming *trimming, struct pk_node *home, const struct pk_node *tail,
                        uint64_t *ordinal, struct pk_arena *arena)
{
    const struct pk_cold_policy *policy = &trimming->policy;
    struct pk_tally tally = {.arena = arena, .weight = 1};
    if (tail->samples.exist &&
        (home->samples.exist || !policy->trims || tail->samples.total >= policy->threshold))
        pk_samples_give(&home->samples, &tail->samples, &tally);
    bool ok = pk_note_faults(&trimming->faults, (*ordinal)++, home, &tally);
    for (size_t i = 0; ok && i < tail->callees.count; i++) {
        const struct pk_node *callee = tail->callees.items[i];
        struct pk_node *next = pk_callee(home, callee->location, callee->function, arena);
        ok = next && return_tail(trimming, next, callee, ordinal, arena);
    }
    return ok;
}

static void trim_below(struct pk_node *tail, uint64_t threshold)
{
    if (tail->samples.total < threshold)
        pk_samples_take(tail);
    for (size_t i = 0; i < tail->callees.count; i++)
        trim_below(tail->callees.items[i], threshold);
}

/*
 * Leaves in the list only the tails whose functions have no base profile, with NULL for the rest.
 */
static struct pk_error *return_range(void *context, unsigned thread, struct pk_range range)
{
    struct trimming *trimming = context;
    struct pk_arena *arena = pk_thread_arena(trimming->profile, thread);
    for (size_t i = range.start; i < range.end; i++) {
        struct pk_node *tail = trimming->tails.items[i];
        struct pk_node *home = pk_find_child(&trimming->profile->root.callees, 0, tail->function);
        if (home) {
            trimming->tails.items[i] = NULL;
            if (!return_tail(trimming, home, tail, &(uint64_t){(uint64_t)i << 32}, arena))
                return pk_error_nomem();
        } else if (trimming->policy.trims) {
            trim_below(tail, trimming->policy.threshold);
        }
    }
    return NULL;
}

/* Tails of a function that has no base profile join the tree as they are. */
static bool return_tails(struct trimming *trimming)
{
    enum { RANGE_LENGTH = 256 };
    pk_node_list *tails = &trimming->tails;
    if (pk_for_ranges(trimming->nthreads, tails->count, RANGE_LENGTH, return_range, trimming))
        return false;
    size_t nhomeless = 0;
    for (size_t i = 0; i < tails->count; i++)
        if (tails->items[i])
            tails->items[nhomeless++] = tails->items[i];
    return pk_adopt_callees(&trimming->profile->root, tails->items, nhomeless, trimming->nthreads,
                            &trimming->profile->arena);
}

bool pk_merge_and_trim_cold(struct pk_sample_profile *profile, struct pk_cold_policy policy,
                            const struct pk_listener *listener)
{
    if (!policy.merges && !policy.trims)
        return true;
    struct trimming trimming = {
        .profile = profile, .policy = policy, .nthreads = pk_sample_threads(profile)};
    pk_node_list cold = {0};
    const struct pk_summing summing = {.profile = profile,
                                       .nthreads = trimming.nthreads,
                                       .nodes = &cold,
                                       .function_of = first_function_of_tail,
                                       .add = add_to_tail,
                                       .context = &trimming,
                                       .faults = &trimming.faults};
    bool ok = pk_walk_and_list(trimming.nthreads, &profile->root, find_cold, &policy, &cold) &&
              pk_sum_by_function(&summing, &trimming.tails) &&
              pk_report_faults(profile, &trimming.faults, during, listener) &&
              return_tails(&trimming);
    free((void *)cold.items);
    free((void *)trimming.tails.items);

    return pk_report_faults(profile, &trimming.faults, during, listener) && ok;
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
