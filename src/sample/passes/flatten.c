#include "sample/contexts.h"
#include "sample/order.h"
#include "sample/passes/passes.h"

struct outlining {
    struct pk_sample_profile *profile;
    PK_VEC(struct pk_count) calls;
    struct pk_backlog backlog;
    const struct pk_listener *listener;
};

/* The first samples of a function to be met give its checksum and attributes. */
static struct pk_node *base_for(struct pk_sample_profile *profile, const struct pk_node *node)
{
    struct pk_node *base = pk_base_profile(profile, node->function);
    if (base && !base->samples.exist)
        base->samples = (struct pk_samples){.checksum = node->samples.checksum,
                                            .attributes = node->samples.attributes,
                                            .exist = true};
    return base;
}

/* Adds a node's own samples to its base profile, with each inlinee turned back into a call. */
PK_NEVER_INLINE static bool outline_one(struct outlining *outlining, const struct pk_node *node)
{
    const struct pk_samples *samples = &node->samples;

    struct pk_node *base = base_for(outlining->profile, node);
    if (!base)
        return false;
    struct pk_tally tally = pk_deferring_tally(&outlining->backlog, base);
    uint64_t total = samples->total;
    outlining->calls.count = 0;
    for (size_t i = 0; i < samples->inlinees.count; i++) {
        const struct pk_node *inlinee = samples->inlinees.items[i];
        uint64_t entries = pk_samples_entry_count(&inlinee->samples, false);
        struct pk_count line = {inlinee->location, PK_THE_LINE_ITSELF, entries};
        struct pk_count target = {inlinee->location, inlinee->function, entries};
        if (!PK_VEC_PUSH(&outlining->calls, line) || !PK_VEC_PUSH(&outlining->calls, target))
            return false;
        total -= PK_MIN(total, inlinee->samples.total);
        pk_tally_add(&tally, &total, entries);
    }
    pk_tally_add(&tally, &base->samples.total, total);
    pk_counts_add(&base->samples.body, &samples->body, &tally);
    pk_counts_add_unsorted(&base->samples.body, outlining->calls.items, outlining->calls.count,
                           &tally);
    pk_counts_add(&base->samples.vtables, &samples->vtables, &tally);

    return pk_sample_report(outlining->profile, base, &tally, "flattening", outlining->listener);
}

static bool outline(struct outlining *outlining, const struct pk_node *node)
{
    bool ok = outline_one(outlining, node);
    for (size_t i = 0; ok && i < node->samples.inlinees.count; i++)
        ok = outline(outlining, node->samples.inlinees.items[i]);
    return ok;
}

bool pk_flatten(struct pk_sample_profile *profile, const struct pk_listener *listener)
{
    /* Taking inlinees off a total stops at zero, so their order matters. This one is LLVM's. */
    struct pk_sample_order order = {0};
    bool had_contexts = profile->kind.has_contexts;
    bool ok = had_contexts || pk_sample_order_init(&order, profile, false, 1);
    struct pk_node old_root = profile->root;
    profile->root = (struct pk_node){0};
    profile->kind.has_contexts = false;
    if (had_contexts)
        return pk_sum_contexts(profile, &old_root, listener);

    struct outlining outlining = {
        .profile = profile, .backlog.arena = &profile->arena, .listener = listener};
    for (size_t i = 0; ok && i < order.contexts.count; i++)
        ok = base_for(profile, order.contexts.items[i]) != NULL;
    for (size_t i = 0; ok && i < order.contexts.count; i++)
        ok = outline(&outlining, order.contexts.items[i]);
    ok = pk_sample_settle(profile, &outlining.backlog, "flattening", listener) && ok;
    for (size_t i = 0; i < profile->root.callees.count; i++) {
        struct pk_samples *base = &pk_walk_to(&profile->root.callees, i)->samples;
        base->head = pk_samples_entry_count(base, false);
    }
    free(outlining.calls.items);
    pk_sample_order_free(&order);
    return ok;
}
