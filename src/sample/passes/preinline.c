/*
 * preinline.c - visit_function() is the heart of it, and runs once for each function, callers
 * first.
 *
 * By then its callers have chosen which of its contexts to inline. All the others are promoted into
 * its base profile, with their callees. It then chooses among those callees, best first, from a
 * heap.
 */
#include "sample/passes/preinline.h"

#include "sample/contexts.h"
#include "sample/passes/call_order.h"

enum { LOOKAHEAD = 4 };

struct candidate {
    struct pk_node *context;
    uint64_t count, size;
};

/*
 * Promotion moves samples from node to node, so a list of each function's nodes would go stale. The
 * samples of each context therefore get a number, their node's index, which moves with them.
 */
struct preinliner {
    struct pk_sample_profile *profile;
    const struct pk_preinlining *how;
    const struct pk_listener *listener;
    pk_node_list holders;     /* by number; NULL once the samples are inlined or merged */
    struct pk_keyed *numbers; /* by function */
    struct pk_map firsts;     /* from a function to its first place in numbers */
    PK_VEC(struct candidate) heap;
};

/* What costs nothing goes first, then the hottest, then the smallest. */
static bool ranks_below(const struct candidate *a, const struct candidate *b)
{
    if (!a->size != !b->size)
        return a->size;
    if (a->count != b->count)
        return a->count < b->count;
    return a->size != b->size ? a->size > b->size : a->context->function < b->context->function;
}

static void sift_up(struct candidate *heap, size_t hole, struct candidate candidate)
{
    for (; hole && ranks_below(&heap[(hole - 1) / 2], &candidate); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = candidate;
}

/* Pops the heap. Sinking the hole to the bottom first breaks ties as LLVM's queue does. */
static struct candidate take_best(struct preinliner *p)
{
    struct candidate *heap = p->heap.items;
    struct candidate best = heap[0];
    size_t count = --p->heap.count;
    size_t hole = 0;
    for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
        child += child + 1 < count && !ranks_below(&heap[child + 1], &heap[child]);
        heap[hole] = heap[child];
    }
    sift_up(heap, hole, heap[count]);
    return best;
}

static uint64_t size_of(const struct pk_preinlining *how, const struct pk_node *context)
{
    return how->size_of ? how->size_of(how->sizes, context)
                        : pk_counts_nlocations(&context->samples.body);
}

static bool offer_callees(struct preinliner *p, struct pk_node *caller)
{
    pk_sort_for_visits(&caller->callees);
    if (!PK_VEC_RESERVE(&p->heap, caller->callees.count))
        return false;
    for (size_t i = 0; i < caller->callees.count; i++) {
        struct pk_node *callee = pk_walk_to(&caller->callees, i);
        if (callee->samples.exist)
            sift_up(p->heap.items, p->heap.count++,
                    (struct candidate){callee, pk_call_count(callee), size_of(p->how, callee)});
    }
    return true;
}

/* The size that a callee may have grows in a straight line, from the cold count to the hottest. */
static bool is_worth_inlining(const struct pk_preinlining *how, const struct candidate *candidate)
{
    const struct pk_inline_policy *policy = &how->policy;
    bool was_inlined = candidate->context->samples.attributes & PK_WAS_INLINED;
    if (policy->replays)
        return was_inlined;
    if (candidate->count <= how->cold_count)
        return candidate->size < policy->cold_threshold;
    double hotness = candidate->count >= how->hottest_count
                         ? 1
                         : (double)(candidate->count - how->cold_count) /
                               (double)(how->hottest_count - how->cold_count);
    uint64_t limit = (uint64_t)(policy->hot_threshold * hotness * 100 + policy->cold_threshold + 1);
    return candidate->size < (pk_uint128)limit * (was_inlined ? policy->was_inlined_factor : 1);
}

static bool inline_calls(struct preinliner *p, struct pk_node *base)
{
    const struct pk_inline_policy *policy = &p->how->policy;
    uint64_t size = size_of(p->how, base);
    uint64_t limit = PK_MIN(size * policy->growth_limit, policy->max_size_limit);
    limit = PK_MAX(limit, policy->min_size_limit);
    p->heap.count = 0;
    bool ok = offer_callees(p, base);
    while (ok && p->heap.count && size < limit) {
        struct candidate best = take_best(p);
        if (!is_worth_inlining(p->how, &best))
            continue;
        best.context->samples.attributes |= PK_SHOULD_BE_INLINED;
        p->holders.items[best.context->index] = NULL;
        size += best.size;
        ok = offer_callees(p, best.context);
    }
    return ok;
}

static bool visit_function(struct preinliner *p, uint64_t function)
{
    const struct pk_keyed *end = p->numbers + p->holders.count;
    struct pk_node *base = NULL;
    for (const struct pk_keyed *item = pk_map_get(&p->firsts, function);
         item && item < end && item->key == function; item++) {
        if (end - item > LOOKAHEAD)
            pk_prefetch(p->holders.items[item[LOOKAHEAD].number], sizeof(struct pk_node));
        struct pk_node *context = p->holders.items[item->number];
        if (!context)
            continue;
        base = pk_promote_context(p->profile, context, p->holders.items, p->listener);
        if (!base)
            return false;
    }
    return !base || inline_calls(p, base);
}

/* Shallow contexts come first, so that a base profile takes the attributes of the shallowest. */
static bool list_by_level(struct pk_node *root, pk_node_list *nodes)
{
    struct pk_node *caller = root;
    for (size_t next = 0;; caller = nodes->items[next++]) {
        pk_prefetch_listed(nodes, next, true);
        pk_sort_for_visits(&caller->callees);
        for (size_t i = 0; i < caller->callees.count; i++)
            if (!PK_VEC_PUSH(nodes, caller->callees.items[i]))
                return false;
        if (next == nodes->count)
            return true;
    }
}

/* Keeps in holders only the nodes that have samples, and indexes them by function. */
static bool number_samples(struct preinliner *p)
{
    pk_node_list *nodes = &p->holders;
    p->numbers = calloc(nodes->count + 1, sizeof *p->numbers);
    if (!p->numbers)
        return false;
    uint32_t count = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        pk_prefetch_listed(nodes, i, false);
        struct pk_node *node = nodes->items[i];
        if (!node->samples.exist)
            continue;
        node->index = count;
        p->numbers[count] = (struct pk_keyed){.key = node->function, .number = count};
        nodes->items[count++] = node;
    }
    nodes->count = count;
    bool ok = pk_sort_keyed(p->numbers, count);
    for (size_t i = 0; ok && i < count; i++)
        ok = pk_map_add(&p->firsts, p->numbers[i].key, &p->numbers[i]);
    return ok;
}

bool pk_preinline(struct pk_sample_profile *profile, const struct pk_preinlining *how,
                  const struct pk_listener *listener)
{
    struct preinliner p = {.profile = profile, .how = how, .listener = listener};
    pk_function_list order = {0};
    bool ok = list_by_level(&profile->root, &p.holders) &&
              pk_order_top_down(profile, &p.holders, how->cold_count, &order) && number_samples(&p);
    for (size_t i = 0; ok && i < order.count; i++)
        ok = visit_function(&p, order.items[i]);
    profile->kind.is_preinlined = true;
    free(order.items);
    free((void *)p.holders.items);
    free(p.numbers);
    free(p.heap.items);
    pk_map_free(&p.firsts);
    return ok;
}
