/* by_lines.c - the samples of each context, from DWARF. Threads take whole contexts. */
#include "gen/attribute/attribute.h"
#include "gen/attribute/body.h"

enum { CONTEXTS_PER_TASK = 256 };

/* One for each thread. */
struct attribution {
    _Alignas(PK_CACHE_LINE_NBYTES) const struct pk_unsymbolized *unsymbolized;
    struct pk_arena arena;
    struct pk_tally tally;
};

static void add_ranges(const struct pk_scopes *scopes, struct pk_samples *samples,
                       struct pk_maxima *maxima, const pk_edge_list *pieces, struct pk_tally *tally)
{
    for (size_t p = 0; p < pieces->count; p++) {
        const struct pk_edge *piece = &pieces->items[p];
        for (uint32_t i = piece->from; piece->count && i <= piece->to; i++) {
            struct pk_scope *scope = scopes->sources[i].scope;
            if (!scope)
                continue;
            if (!scope->has_run)
                scope->has_run = true;
            pk_raise_line(samples, scopes, maxima, &scopes->sources[i], piece->count, tally);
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

/* Of a context's callees, it touches only the head and whether they exist, which their own threads
 * leave alone. */
static struct pk_error *add_contexts(void *context, unsigned thread, struct pk_range groups)
{
    struct attribution *a = (struct attribution *)context + thread;
    const struct pk_unsymbolized *unsymbolized = a->unsymbolized;
    struct pk_sweep sweep = {0};
    struct pk_maxima maxima = {0};
    for (struct pk_group_walk group = pk_groups_of(unsymbolized, groups.start, groups.end);
         pk_next_group(&group);) {
        struct pk_node *node = &unsymbolized->profile->root;
        if (group.number) {
            node = unsymbolized->contexts.items[group.number - 1];
            a->tally.out_of_memory |= !pk_sweep(&sweep, group.ranges);
            add_ranges(unsymbolized->scopes, &node->samples, &maxima, &sweep.pieces, &a->tally);
        }
        for (size_t i = 0; i < group.branches.count; i++)
            add_call(unsymbolized->scopes, node, &group.branches.items[i], &a->tally);
    }
    pk_sweep_free(&sweep);
    pk_maxima_free(&maxima);
    return NULL;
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
    unsigned nthreads = scopes->binary->options.nthreads;
    struct pk_lender lender = {.arena = tally.arena};
    struct attribution all[PK_MAX_THREADS];
    for (unsigned i = 0; i < nthreads; i++)
        all[i] = (struct attribution){.unsymbolized = unsymbolized,
                                      .arena.lender = &lender,
                                      .tally = {.arena = &all[i].arena, .weight = 1}};
    pk_for_ranges(nthreads, unsymbolized->contexts.count + 1, CONTEXTS_PER_TASK, add_contexts, all);
    for (unsigned i = 0; i < nthreads; i++)
        pk_join_tally(&tally, &all[i].tally);
    infer_calls(root, &tally);
    finish_counts(root, options->totals_are_sums);
    return pk_close_tally(&tally, scopes->binary->listener);
}
