/*
 * nest.c - turns contexts into inlinees from the leaves up, so that each takes its own along.
 *
 * The contexts are listed with callees first, and threads take ranges of that list. A context whose
 * callees begin in an earlier range must wait until the end, but only those on one path do. What is
 * not inlined, or is to be copied, is then summed by function into the base profiles.
 */
#include "base/threads.h"
#include "sample/contexts.h"
#include "sample/passes/passes.h"
#include "sample/sums.h"
#include "sample/walk.h"

enum { RANGE_LENGTH = 1 << 11, LOOKAHEAD = 8 };

struct nesting {
    struct pk_sample_profile *profile;
    unsigned nthreads;
    bool copies_to_base;
    pk_node_list contexts; /* the root too, last. Each one's index is its place here. */
    struct range {
        pk_node_list waiting;
        pk_node_list for_bases;
    } *ranges;
    struct pk_sum_faults faults;
};

static uint64_t key_of_base(const void *context, struct pk_node *base)
{
    (void)context;
    return pk_visiting_key(base);
}

/* Callers first, and their callees from the last: the reverse of the order that is wanted. */
static bool list_backwards(void *context, struct pk_walker *walk, struct pk_visit visit)
{
    const struct nesting *nesting = context;
    struct pk_node *node = visit.node;
    bool ok = true;
    if (node->caller)
        pk_sort_for_visits(&node->callees);
    else
        ok = pk_sort_bases(node, nesting->nthreads, key_of_base, NULL);
    pk_list_node(walk, node);
    for (size_t i = node->callees.count; ok && i > 0; i--)
        ok = pk_visit_later(walk, node->callees.items[i - 1], NULL);
    return ok;
}

static bool list_callees_first(struct nesting *nesting)
{
    pk_node_list *contexts = &nesting->contexts;
    if (!pk_walk_and_list(nesting->nthreads, &nesting->profile->root, list_backwards, nesting,
                          contexts))
        return false;
    for (size_t low = 0, high = contexts->count - 1; low < high; low++, high--) {
        struct pk_node *swapped = contexts->items[low];
        contexts->items[low] = contexts->items[high];
        contexts->items[high] = swapped;
    }
    return contexts->count <= UINT32_MAX;
}

/* Takes a callee's calls off their line, and returns how many that was. */
static uint64_t take_calls(struct pk_counts *body, const struct pk_node *callee,
                           pk_count_list *spent, struct pk_tally *tally)
{
    const struct pk_count *target = pk_counts_find(body, callee->location, callee->function);
    struct pk_count *line = pk_counts_find(body, callee->location, PK_THE_LINE_ITSELF);
    uint64_t ncalls = target && line ? PK_MIN(target->count, line->count) : 0;
    if (line)
        line->count -= ncalls;
    const struct pk_count *emptied = line && !line->count ? line : target;
    tally->out_of_memory |= emptied && !PK_VEC_PUSH(spent, *emptied);
    return ncalls;
}

/* The callee's own struct of samples stays readable, for its base profile. */
static void give_to_inlinee(const struct nesting *nesting, struct pk_samples *caller,
                            const struct pk_node *callee, struct pk_tally *tally)
{
    struct pk_node *inlinee = pk_inlinee(caller, callee->location, callee->function, tally->arena);
    tally->out_of_memory |= !inlinee;
    if (!inlinee)
        return;
    pk_samples_give(&inlinee->samples, &callee->samples, tally);
    inlinee->samples.attributes |= nesting->copies_to_base ? PK_DUPLICATED_INTO_BASE : 0;
}

/*
 * A call site counts only the calls that were not inlined, so these calls leave it and the total.
 * spent is scratch space for what leaves the body. Mostly the callees' own nodes become the
 * inlinees.
 */
static bool inline_callees(struct nesting *nesting, struct pk_node *context, pk_count_list *spent,
                           struct pk_arena *arena)
{
    struct pk_samples *caller = &context->samples;
    if (!caller->exist || !context->callees.count)
        return true;
    bool keeps_nodes = !caller->inlinees.count && !nesting->copies_to_base;
    bool has_gap = false;
    spent->count = 0;
    for (size_t i = 0; i < context->callees.count; i++) {
        const struct pk_node *callee = context->callees.items[i];
        has_gap |= !callee->samples.exist;
        if (!callee->samples.exist)
            continue;
        struct pk_tally tally = {.arena = arena, .weight = 1};
        pk_tally_add(&tally, &caller->total, callee->samples.total);
        uint64_t ncalls = take_calls(&caller->body, callee, spent, &tally);
        caller->total -= PK_MIN(ncalls, caller->total);
        if (!keeps_nodes)
            give_to_inlinee(nesting, caller, callee, &tally);
        if (!pk_note_faults(&nesting->faults, callee->index, callee, &tally))
            return false;
    }
    if (keeps_nodes)
        caller->inlinees = context->callees;
    if (keeps_nodes && has_gap)
        pk_remove_emptied(&caller->inlinees);
    if (spent->count)
        pk_counts_remove(&caller->body, spent->items, spent->count);
    return true;
}

static void prefetch_caller(const struct pk_node *node)
{
    if (!node->callees.count)
        return;
    __builtin_prefetch((const void *)node->callees.items);
    pk_prefetch(node->samples.body.items,
                PK_MIN(node->samples.body.count, 32) * sizeof(struct pk_count));
}

static struct pk_error *nest_range(void *context, unsigned thread, struct pk_range range)
{
    struct nesting *nesting = context;
    struct pk_node *const *contexts = nesting->contexts.items;
    struct pk_arena *arena = pk_thread_arena(nesting->profile, thread);
    struct range found = {0};
    pk_count_list spent = {0};
    const struct pk_node *next_to_wait = range.start ? contexts[range.start - 1]->caller : NULL;
    bool ok = true;
    for (size_t i = range.start; ok && i < range.end; i++) {
        struct pk_node *node = contexts[i];
        if (range.end - i > 2 * (size_t)LOOKAHEAD)
            pk_prefetch(contexts[i + 2 * (size_t)LOOKAHEAD], sizeof *node);
        if (i + LOOKAHEAD < range.end)
            prefetch_caller(contexts[i + LOOKAHEAD]);
        node->index = (uint32_t)i;
        if (node == next_to_wait) {
            next_to_wait = node->caller;
            ok = PK_VEC_PUSH(&found.waiting, node);
        } else {
            ok = inline_callees(nesting, node, &spent, arena);
        }
        if (ok && node->samples.exist && (nesting->copies_to_base || !node->caller->samples.exist))
            ok = PK_VEC_PUSH(&found.for_bases, node);
    }
    nesting->ranges[range.index] = found;
    free(spent.items);
    return ok ? NULL : pk_error_nomem();
}

/* Fills an empty list with the contexts that go to the base profiles. */
static bool inline_all(struct nesting *nesting, pk_node_list *for_bases)
{
    size_t nranges = pk_nranges(nesting->contexts.count, RANGE_LENGTH);
    nesting->ranges = calloc(nranges, sizeof *nesting->ranges);
    if (!nesting->ranges)
        return false;
    bool ok = !pk_for_ranges(nesting->nthreads, nesting->contexts.count, RANGE_LENGTH, nest_range,
                             nesting);
    pk_count_list spent = {0};
    for (struct range *range = nesting->ranges; range < nesting->ranges + nranges; range++) {
        for (size_t i = 0; ok && i < range->waiting.count; i++)
            ok = inline_callees(nesting, range->waiting.items[i], &spent, &nesting->profile->arena);
        ok = ok && PK_VEC_APPEND(for_bases, range->for_bases.items, range->for_bases.count);
        free((void *)range->waiting.items);
        free((void *)range->for_bases.items);
    }
    free(spent.items);
    free(nesting->ranges);
    return ok;
}

/* Samples that other threads may be copying cannot be moved, since the sum would change them. */
static void add_to_base(const void *context, struct pk_addend *addend)
{
    const struct nesting *nesting = context;
    if (nesting->copies_to_base)
        pk_samples_add(&addend->sum->samples, &addend->node->samples, &addend->tally);
    else
        pk_samples_give(&addend->sum->samples, &addend->node->samples, &addend->tally);
}

static bool sum_bases(struct nesting *nesting, const pk_node_list *for_bases)
{
    struct pk_sum_faults faults = {0};
    bool ok = pk_replace_with_sums(&(struct pk_summing){.profile = nesting->profile,
                                                        .nthreads = nesting->nthreads,
                                                        .nodes = for_bases,
                                                        .add = add_to_base,
                                                        .context = nesting,
                                                        .faults = &faults});
    for (size_t i = 0; ok && i < faults.list.count; i++) {
        struct pk_sum_fault fault = faults.list.items[i];
        fault.ordinal = fault.context->index;
        ok = pk_push_fault(&nesting->faults, fault);
    }
    free(faults.list.items);
    return ok;
}

/* Warnings name contexts by their callers, so the nodes that are inlinees now lose those last. */
static struct pk_error *leave_trie(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const pk_node_list *contexts = context;
    for (size_t i = range.start; i < range.end; i++) {
        contexts->items[i]->caller = NULL;
        contexts->items[i]->callees = (struct pk_children){0};
    }
    return NULL;
}

bool pk_nest(struct pk_sample_profile *profile, bool copies_to_base,
             const struct pk_listener *listener)
{
    if (!profile->kind.has_contexts)
        return true;
    struct nesting nesting = {.profile = profile,
                              .nthreads = pk_sample_threads(profile),
                              .copies_to_base = copies_to_base};
    pk_node_list for_bases = {0};
    bool ok = pk_sample_prepare_threads(profile, nesting.nthreads) &&
              list_callees_first(&nesting) && inline_all(&nesting, &for_bases) &&
              sum_bases(&nesting, &for_bases);
    ok = pk_report_faults(profile, &nesting.faults, "nesting", listener) && ok;
    if (ok)
        pk_for_ranges(nesting.nthreads, nesting.contexts.count - 1, RANGE_LENGTH, leave_trie,
                      &nesting.contexts);
    free((void *)nesting.contexts.items);
    free((void *)for_bases.items);
    return ok;
}
