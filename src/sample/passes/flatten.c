#include "sample/order.h"
#include "sample/passes/passes.h"
#include "sample/sums.h"
#include "sample/walk.h"

/* Adds a node's own samples to its base profile, with each inlinee turned back into a call. */
static void outline(struct pk_samples *base, const struct pk_samples *samples, pk_count_list *calls,
                    struct pk_tally *tally)
{
    uint64_t total = samples->total;
    calls->count = 0;
    for (size_t i = 0; i < samples->inlinees.count; i++) {
        const struct pk_node *inlinee = samples->inlinees.items[i];
        uint64_t entries = pk_samples_entry_count(&inlinee->samples, false);
        struct pk_count line = {inlinee->location, PK_THE_LINE_ITSELF, entries};
        struct pk_count target = {inlinee->location, inlinee->function, entries};
        tally->out_of_memory |= !PK_VEC_PUSH(calls, line) || !PK_VEC_PUSH(calls, target);
        total -= PK_MIN(total, inlinee->samples.total);
        pk_tally_add(tally, &total, entries);
    }
    pk_tally_add(tally, &base->total, total);
    pk_counts_add(&base->body, &samples->body, tally);
    pk_counts_add_unsorted(&base->body, calls->items, calls->count, tally);
    pk_counts_add(&base->vtables, &samples->vtables, tally);
}

/*
 * The first samples of a function to be met give its checksum and attributes. Those should be its
 * own base profile's, so the list starts with an extra mention of each, which adds nothing.
 */
static void add_outlined(const void *context, struct pk_addend *addend)
{
    const struct pk_sample_order *order = context;
    const struct pk_samples *samples = &addend->node->samples;
    if (!addend->sum->samples.exist)
        addend->sum->samples = (struct pk_samples){
            .checksum = samples->checksum, .attributes = samples->attributes, .exist = true};
    if (addend->index >= order->contexts.count)
        outline(&addend->sum->samples, samples, addend->scratch, &addend->tally);
}

static bool estimate_head(void *context, struct pk_walker *walk, struct pk_visit visit)
{
    (void)context;
    visit.node->samples.head = pk_samples_entry_count(&visit.node->samples, false);
    return pk_visit_children(walk, &visit.node->callees);
}

/* Taking inlinees off a total stops at zero, so their order matters. This one is LLVM's. */
static bool flatten_inlinees(struct pk_sample_profile *profile, struct pk_sum_faults *faults)
{
    struct pk_sample_order order;
    pk_node_list nodes = {0};
    const struct pk_summing summing = {.profile = profile,
                                       .nthreads = pk_sample_threads(profile),
                                       .nodes = &nodes,
                                       .add = add_outlined,
                                       .context = &order,
                                       .faults = faults,
                                       .faults_name_sums = true};
    bool ok = pk_sample_order_init(&order, profile, false) &&
              PK_VEC_APPEND(&nodes, order.contexts.items, order.contexts.count) &&
              PK_VEC_APPEND(&nodes, order.nodes.items, order.nodes.count) &&
              pk_replace_with_sums(&summing) &&
              pk_walk_in_any_order(summing.nthreads, (struct pk_visit){.node = &profile->root},
                                   estimate_head, NULL, NULL);
    free((void *)nodes.items);
    pk_sample_order_free(&order);
    return ok;
}

static bool flatten_contexts(struct pk_sample_profile *profile, struct pk_sum_faults *faults)
{
    pk_node_list contexts = {0};
    const struct pk_summing summing = {.profile = profile,
                                       .nthreads = pk_sample_threads(profile),
                                       .nodes = &contexts,
                                       .add = pk_add_context,
                                       .faults = faults};
    bool ok = pk_list_contexts_on(summing.nthreads, &profile->root, &contexts) &&
              pk_replace_with_sums(&summing);
    free((void *)contexts.items);
    return ok;
}

bool pk_flatten(struct pk_sample_profile *profile, const struct pk_listener *listener)
{
    struct pk_sum_faults faults = {0};
    bool ok = profile->kind.has_contexts ? flatten_contexts(profile, &faults)
                                         : flatten_inlinees(profile, &faults);
    return pk_report_faults(profile, &faults, "flattening", listener) && ok;
}
