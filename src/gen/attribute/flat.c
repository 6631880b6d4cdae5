/* flat.c - a profile without contexts, whose inlinees are those of the binary. */
#include "gen/attribute/attribute.h"
#include "gen/attribute/body.h"
#include "gen/attribute/merged_calls.h"

struct attribution {
    struct pk_sample_profile *profile;
    struct pk_scopes *scopes;
    struct pk_tally tally;
    bool restores_merged_calls;
};

/* Adds to the totals of the scope and all around it. */
static struct pk_samples *enter(struct attribution *a, struct pk_scope *scope, uint64_t total)
{
    struct pk_node *node = pk_nested_node(a->scopes, scope, a->profile);
    a->tally.out_of_memory |= !node;
    for (; node && total && scope; scope = scope->caller)
        pk_tally_add(&a->tally, &scope->node->samples.total, total);
    return node ? &node->samples : NULL;
}

/* Compilers' thresholds are tuned to totals that count bytes of code. */
static void add_lines(struct attribution *a, struct pk_span span, uint64_t count)
{
    for (uint32_t i = span.first; i < span.end; i++) {
        const struct pk_source_line *source = &a->scopes->sources[i];
        uint64_t total = pk_add_weighted(0, count, a->scopes->binary->code.instructions[i].nbytes,
                                         UINT64_MAX, &a->tally.saturated);
        struct pk_samples *samples = source->scope ? enter(a, source->scope, total) : NULL;
        if (samples)
            pk_raise_line(samples, a->scopes, source, count, &a->tally);
    }
}

static void add_probes(struct attribution *a, struct pk_span span, uint64_t count)
{
    const uint32_t *firsts = a->scopes->first_probes;
    for (uint32_t i = firsts[span.first]; i < firsts[span.end]; i++) {
        const struct pk_placed_probe *probe = &a->scopes->placed.items[i];
        struct pk_samples *samples = enter(a, probe->scope, count);
        if (!samples)
            return;
        pk_add_to_line(samples, pk_location(probe->id, probe->discriminator), PK_THE_LINE_ITSELF,
                       count, &a->tally);
        if (probe->id == PK_ENTRY_PROBE && !probe->scope->caller)
            pk_tally_add(&a->tally, &samples->head, count);
    }
}

static void add_call_by_lines(struct attribution *a, const struct pk_edge *branch, uint64_t callee)
{
    struct pk_sample_profile *profile = a->profile;
    const struct pk_source_line *source = &a->scopes->sources[branch->from];
    struct pk_samples *samples = source->scope ? enter(a, source->scope, 0) : NULL;
    /* A call's own unit tells which of the static functions of one name it means. */
    struct pk_name *plain_name = pk_function_of(a->scopes->binary, branch->to)->plain_name;
    uint64_t target = plain_name ? pk_functions_enter(profile->functions, plain_name) : callee;
    a->tally.out_of_memory |= !target;
    if (samples)
        pk_add_to_line(samples, pk_location_of(a->scopes, source), target, branch->count,
                       &a->tally);
    pk_add_entries(&profile->root, 0, callee, branch->count, &a->tally);
}

static double count_of_probe(struct attribution *a, const struct pk_placed_probe *probe)
{
    const struct pk_samples *samples = enter(a, probe->scope, 0);
    const struct pk_count *count =
        samples ? pk_counts_find(&samples->body, pk_location(probe->id, probe->discriminator),
                                 PK_THE_LINE_ITSELF)
                : NULL;
    return count ? (double)count->count : 0;
}

/* Each of the original calls gets a share, by how often the code before it ran. */
static void add_merged_call(struct attribution *a, const struct pk_edge *branch, uint64_t callee)
{
    struct pk_merged_call call = pk_find_merged_calls(a->scopes, branch->from);
    double total = 0;
    for (size_t i = 0; i < call.count; i++)
        total += count_of_probe(a, call.before[i]);
    for (size_t i = 0; total > 0 && i < call.count; i++) {
        const struct pk_placed_probe *probe = call.before[i];
        double share = count_of_probe(a, probe) / total;
        uint64_t count = share < 1 ? (uint64_t)(share * (double)branch->count) : branch->count;
        struct pk_samples *samples = enter(a, probe->scope, 0);
        if (!samples || !count)
            continue;
        uint64_t location = pk_location(probe->id + 1, 0);
        pk_add_to_line(samples, location, PK_THE_LINE_ITSELF, count, &a->tally);
        pk_add_to_line(samples, location, callee, count, &a->tally);
    }
}

static void add_call_by_probes(struct attribution *a, const struct pk_edge *branch, uint64_t callee)
{
    const struct pk_placed_probe *probe = pk_call_probe(a->scopes, branch->from);
    if (!probe && a->restores_merged_calls && branch->from != PK_OUTSIDE &&
        pk_target_of(&a->scopes->binary->code, branch->from) == PK_OUTSIDE)
        add_merged_call(a, branch, callee);
    struct pk_samples *samples = probe ? enter(a, probe->scope, 0) : NULL;
    if (samples)
        pk_add_to_line(samples, pk_location(probe->id, 0), callee, branch->count, &a->tally);
}

struct pk_error *pk_attribute_flat(const struct pk_unsymbolized *unsymbolized,
                                   const struct pk_attribute_options *options)
{
    struct pk_sample_profile *profile = unsymbolized->profile;
    struct attribution a = {
        .profile = profile, .scopes = unsymbolized->scopes, .tally = pk_sample_tally(profile, 1)};
    struct pk_binary *binary = a.scopes->binary;
    void (*add)(struct attribution *, struct pk_span, uint64_t) =
        binary->probes_object ? add_probes : add_lines;
    void (*add_call)(struct attribution *, const struct pk_edge *, uint64_t) =
        binary->probes_object ? add_call_by_probes : add_call_by_lines;
    pk_forget_nodes(a.scopes);
    /* With branch records, the profile stays the same as LLVM's. */
    a.restores_merged_calls =
        unsymbolized->is_estimated && binary->probes_object && pk_numbers_calls_in_place(a.scopes);

    /* Every line first gets a 0. To a compiler that means cold, and no count means unknown. */
    for (size_t i = 0; i < binary->ranges.count; i++) {
        const struct pk_code_range *range = binary->ranges.items[i].pointer;
        if (range->function->has_run || options->zeros_every_function)
            add(&a, pk_span_of(&binary->code, range->start, range->end), 0);
    }
    struct pk_sweep sweep = {0};
    a.tally.out_of_memory |= !pk_sweep(
        &sweep, (struct pk_edge_slice){unsymbolized->ranges.items, unsymbolized->ranges.count});
    for (size_t i = 0; i < sweep.pieces.count; i++) {
        const struct pk_edge *piece = &sweep.pieces.items[i];
        add(&a, (struct pk_span){piece->from, piece->to + 1}, piece->count);
    }

    for (size_t i = 0; i < unsymbolized->branches.count; i++) {
        const struct pk_edge *branch = &unsymbolized->branches.items[i];
        uint64_t callee;
        a.tally.out_of_memory |= !pk_callee_at(binary, branch->to, &callee);
        if (callee != PK_THE_LINE_ITSELF)
            add_call(&a, branch, callee);
    }
    for (size_t i = 0; i < profile->root.callees.count; i++) {
        struct pk_samples *samples = &profile->root.callees.items[i]->samples;
        pk_cover_targets(samples);
        if (options->totals_are_sums)
            pk_sum_totals(samples);
    }
    if (a.scopes->form == PK_DISCRIMINATOR_UNUSED)
        a.tally.out_of_memory |= !pk_leave_out_mixed_lines(a.scopes, &sweep.pieces, profile);
    pk_sweep_free(&sweep);
    struct pk_error *err = pk_close_tally(&a.tally, binary->listener);
    return err || !binary->options.is_for_gcc ? err : pk_complete_for_gcc(a.scopes, profile);
}
