/*
 * by_probes.c - the samples of each context, from pseudo probes.
 *
 * It takes one call stack at a time. A range counts for each probe of a block that lies in it, and
 * a branch for the probe of its call. A probe's context is the stack's calls, with any tail calls
 * restored, and then the inlined calls that lead to the probe.
 */
#include "gen/attribute/attribute.h"
#include "gen/attribute/body.h"
#include "gen/attribute/tail_calls.h"
#include "gen/unsymbolized/context_finder.h"

struct attribution {
    const struct pk_attribute_options *options;
    struct pk_scopes *scopes;
    struct pk_tally tally;
    struct pk_context_finder finder;
    struct pk_tail_calls tails;
    pk_frame_list calls; /* of the current stack */
    bool has_callers;    /* the finder has those of the stack, leading to this function: */
    const struct pk_binary_function *function;
    PK_VEC(struct pk_count) zeros;
};

/* No compiler could follow a context through a call that has lost its probe. */
static void add_caller(struct attribution *a, uint64_t instruction)
{
    const struct pk_placed_probe *probe = pk_call_probe(a->scopes, (uint32_t)instruction);
    if (probe)
        pk_add_caller(&a->finder, probe->scope, pk_location(probe->id, 0));
    else
        a->finder.callers.count = 0;
}

static void find_callers(struct attribution *a, uint32_t leaf)
{
    a->finder.callers.count = 0;
    for (size_t i = 0; i < a->calls.count; i++) {
        add_caller(a, a->calls.items[i]);
        if (!a->options->infers_tail_calls)
            continue;
        uint64_t next = i + 1 < a->calls.count ? a->calls.items[i + 1] : leaf;
        const uint64_t *jumps =
            pk_jumps_between(&a->tails, (uint32_t)a->calls.items[i], (uint32_t)next);
        pk_finder_allocated(&a->finder, jumps);
        for (; jumps && *jumps != PK_OUTSIDE; jumps++)
            add_caller(a, *jumps);
    }
}

/* A probe with a count of 0 did not run, whereas one with none was optimized away. */
static void add_zeros(struct attribution *a, struct pk_samples *samples, struct pk_scope *scope)
{
    if (!scope->zeros.count) {
        const struct pk_probe *probes = a->scopes->probes.probes.items + scope->owner->first_probe;
        if (!pk_finder_allocated(&a->finder, PK_VEC_RESERVE(&a->zeros, scope->owner->nprobes)))
            return;
        for (size_t i = 0; i < scope->owner->nprobes; i++)
            a->zeros.items[i] =
                (struct pk_count){pk_location(probes[i].id, probes[i].discriminator)};
        pk_counts_add_unsorted(&scope->zeros, a->zeros.items, scope->owner->nprobes, &a->tally);
    }
    pk_counts_add(&samples->body, &scope->zeros, &a->tally);
}

/*
 * Tail calls depend on the function that the stack leads to, so the callers are found again only
 * when that changes. Until then, each scope remembers its context.
 */
static struct pk_node *context_of(struct attribution *a, const struct pk_placed_probe *probe)
{
    const struct pk_binary_function *function =
        pk_function_of(a->scopes->binary, probe->instruction);
    if (!a->has_callers || function != a->function) {
        a->has_callers = true;
        a->function = function;
        find_callers(a, probe->instruction);
        pk_forget_nodes(a->scopes);
    }
    struct pk_scope *scope = probe->scope;
    struct pk_node *context = pk_known_node(a->scopes, scope);
    if (context)
        return context;
    context = pk_context_for(&a->finder, scope);
    if (!context)
        return NULL;
    context->samples.exist = true;
    context->samples.checksum = scope->checksum;
    context->samples.attributes |= scope->is_inlined ? PK_WAS_INLINED : 0;
    if (!probe->is_call)
        add_zeros(a, &context->samples, scope);
    return pk_keep_node(a->scopes, scope, context);
}

static void add_block(struct attribution *a, const struct pk_placed_probe *probe, uint64_t count)
{
    struct pk_node *context = context_of(a, probe);
    if (!context)
        return;
    struct pk_samples *samples = &context->samples;
    pk_add_to_line(samples, pk_location(probe->id, probe->discriminator), PK_THE_LINE_ITSELF, count,
                   &a->tally);
    pk_tally_add(&a->tally, &samples->total, count);
    if (probe->id != PK_ENTRY_PROBE)
        return;
    pk_tally_add(&a->tally, &samples->head, count);
    if (probe->scope->caller && context->caller->caller) {
        context->caller->samples.checksum = probe->scope->caller->checksum;
        pk_add_inlined_call(context, count, &a->tally);
    }
}

static void add_call(struct attribution *a, const struct pk_edge *branch)
{
    const struct pk_placed_probe *probe = pk_call_probe(a->scopes, branch->from);
    struct pk_node *context = probe ? context_of(a, probe) : NULL;
    if (!context)
        return;
    struct pk_samples *samples = &context->samples;
    pk_add_to_line(samples, pk_location(probe->id, 0), PK_THE_LINE_ITSELF, branch->count,
                   &a->tally);
    pk_tally_add(&a->tally, &samples->total, branch->count);
    uint64_t callee;
    a->tally.out_of_memory |= !pk_callee_at(a->scopes->binary, branch->to, &callee);
    if (callee != PK_THE_LINE_ITSELF)
        pk_add_to_line(samples, pk_location(probe->id, probe->discriminator), callee, branch->count,
                       &a->tally);
}

static void add_stack(struct attribution *a, const pk_edge_list *pieces,
                      struct pk_edge_slice branches)
{
    const uint32_t *firsts = a->scopes->first_probes;
    a->has_callers = false;
    for (size_t p = 0; p < pieces->count; p++) {
        const struct pk_edge *piece = &pieces->items[p];
        for (uint32_t i = firsts[piece->from]; piece->count && i < firsts[piece->to + 1]; i++)
            if (!a->scopes->placed.items[i].is_call)
                add_block(a, &a->scopes->placed.items[i], piece->count);
    }
    for (size_t i = 0; i < branches.count; i++)
        add_call(a, &branches.items[i]);
}

struct pk_error *pk_attribute_contexts_by_probes(const struct pk_unsymbolized *unsymbolized,
                                                 const struct pk_attribute_options *options)
{
    struct pk_scopes *scopes = unsymbolized->scopes;
    struct attribution a = {.options = options,
                            .scopes = scopes,
                            .tally = pk_sample_tally(unsymbolized->profile, 1),
                            .finder = {.scopes = scopes,
                                       .profile = unsymbolized->profile,
                                       .limits = unsymbolized->options->limits}};
    pk_finder_allocated(&a.finder,
                        pk_tail_calls_init(&a.tails, scopes->binary, &unsymbolized->branches,
                                           options->max_tail_calls));
    struct pk_sweep sweep = {0};
    for (struct pk_edge_group stack = {0};
         pk_next_group(&unsymbolized->ranges, &unsymbolized->branches, &stack);) {
        bool ok = pk_list_calls(&unsymbolized->stacks, stack.number, &a.calls) &&
                  pk_sweep(&sweep, stack.ranges);
        if (!pk_finder_allocated(&a.finder, ok))
            break;
        add_stack(&a, &sweep.pieces, stack.branches);
    }
    pk_sweep_free(&sweep);
    pk_tail_calls_free(&a.tails);
    free(a.calls.items);
    free(a.zeros.items);
    struct pk_error *err = pk_context_finder_close(&a.finder);
    return err ? err : pk_close_tally(&a.tally, scopes->binary->listener);
}
