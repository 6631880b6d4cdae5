/* by_lines.c - the samples of each context, from DWARF. */
#include "gen/attribute/attribute.h"
#include "gen/attribute/body.h"

static void add_ranges(struct pk_scopes *scopes, struct pk_samples *samples,
                       const pk_edge_list *pieces, struct pk_tally *tally)
{
    for (size_t p = 0; p < pieces->count; p++) {
        const struct pk_edge *piece = &pieces->items[p];
        for (uint32_t i = piece->from; piece->count && i <= piece->to; i++) {
            if (!scopes->sources[i].scope)
                continue;
            scopes->sources[i].scope->has_run = true;
            pk_raise_line(samples, scopes, &scopes->sources[i], piece->count, tally);
            pk_tally_add(tally, &samples->total, piece->count);
        }
    }
}

static void add_call(struct pk_scopes *scopes, struct pk_node *caller, const struct pk_edge *branch,
                     struct pk_tally *tally)
{
    uint64_t function;
    tally->out_of_memory |= !pk_callee_at(scopes->binary, branch->to, &function);
    if (function == PK_THE_LINE_ITSELF)
        return;
    const struct pk_source_line *source = &scopes->sources[branch->from];
    uint64_t location = 0;
    if (caller->caller && source->scope) {
        location = pk_location_of(scopes, source);
        pk_add_to_line(&caller->samples, location, function, branch->count, tally);
    }
    pk_add_entries(caller, location, function, branch->count, tally);
}

/* A context that no branch entered was inlined. Its first line tells how often it was called. */
static void infer_calls(struct pk_node *context, struct pk_tally *tally)
{
    for (size_t i = 0; i < context->callees.count; i++)
        infer_calls(context->callees.items[i], tally);
    const struct pk_samples *samples = &context->samples;
    if (samples->exist && !samples->head && context->caller->caller) {
        uint64_t count = pk_samples_entry_count(samples, true);
        pk_add_inlined_call(context, count || samples->body.count ? count : 1, tally);
    }
}

static void finish_counts(struct pk_node *context, bool totals_are_sums)
{
    if (totals_are_sums)
        pk_sum_totals(&context->samples);
    pk_cover_targets(&context->samples);
    for (size_t i = 0; i < context->callees.count; i++)
        finish_counts(context->callees.items[i], totals_are_sums);
}

struct pk_error *pk_attribute_contexts_by_lines(const struct pk_unsymbolized *unsymbolized,
                                                const struct pk_attribute_options *options)
{
    struct pk_scopes *scopes = unsymbolized->scopes;
    struct pk_node *root = &unsymbolized->profile->root;
    struct pk_tally tally = pk_sample_tally(unsymbolized->profile, 1);
    struct pk_sweep sweep = {0};
    for (struct pk_edge_group group = {0};
         pk_next_group(&unsymbolized->ranges, &unsymbolized->branches, &group);) {
        struct pk_node *context =
            group.number ? unsymbolized->contexts.items[group.number - 1] : root;
        tally.out_of_memory |= !pk_sweep(&sweep, group.ranges);
        if (group.number)
            add_ranges(scopes, &context->samples, &sweep.pieces, &tally);
        for (size_t i = 0; i < group.branches.count; i++)
            add_call(scopes, context, &group.branches.items[i], &tally);
    }
    pk_sweep_free(&sweep);
    infer_calls(root, &tally);
    finish_counts(root, options->totals_are_sums);
    return pk_close_tally(&tally, scopes->binary->listener);
}
