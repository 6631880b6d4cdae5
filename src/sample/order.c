/*
 * order.c - ranking the functions, so that sorting and writing compare numbers and not names.
 *
 * One walk enters each function that is mentioned into a hash table, which threads share. Their
 * names are then sorted once. A second walk gives each node its function's rank, sorts the children
 * by it, and lists the nodes.
 */
#include "sample/order.h"

#include "base/piles.h"
#include "base/threads.h"
#include "os/pages.h"
#include "sample/contexts.h"
#include "sample/walk.h"

enum { RANGE_LENGTH = 1 << 11, MIN_SLOTS_PER_THREAD = 16 };

/* The slot that holds the function, or a free one, whose rank is 0. */
static struct pk_ranked_function *slot_of(const struct pk_sample_order *order, uint64_t md5)
{
    for (size_t index = (size_t)pk_scramble(md5);; index++) {
        struct pk_ranked_function *slot = &order->slots[index & (order->nslots - 1)];
        uint64_t holder = __atomic_load_n(&slot->md5, __ATOMIC_RELAXED);
        if (holder == md5 || !holder)
            return slot;
    }
}

struct census {
    struct pk_sample_order *order;
    bool with_vtables;
    atomic_bool has_inlinees, has_call_targets, has_vtables, is_full;
    char keep_the_count_apart[PK_CACHE_LINE_NBYTES];
    atomic_size_t nfunctions;
};

static void set_flag(atomic_bool *flag)
{
    if (!atomic_load_explicit(flag, memory_order_relaxed))
        *flag = true;
}

static void mention(struct census *census, uint64_t md5)
{
    for (;;) {
        uint64_t *slot = &slot_of(census->order, md5)->md5;
        uint64_t holder = __atomic_load_n(slot, __ATOMIC_RELAXED);
        if (holder == md5 || census->is_full)
            return;
        if (!holder && __atomic_compare_exchange_n(slot, &holder, md5, false, __ATOMIC_RELAXED,
                                                   __ATOMIC_RELAXED))
            break;
    }
    if (++census->nfunctions > census->order->nslots / 4 * 3)
        census->is_full = true;
}

/* Returns whether there are any. */
static bool mention_targets(struct census *census, const struct pk_counts *counts)
{
    bool found = false;
    for (size_t i = 0; i < counts->count; i++) {
        if (counts->items[i].function != PK_THE_LINE_ITSELF) {
            mention(census, counts->items[i].function);
            found = true;
        }
    }
    return found;
}

static void mention_samples(struct census *census, const struct pk_node *node)
{
    const struct pk_samples *samples = &node->samples;
    if (samples->exist)
        mention(census, node->function);
    if (mention_targets(census, &samples->body))
        set_flag(&census->has_call_targets);
    if (samples->inlinees.count)
        set_flag(&census->has_inlinees);
    if (samples->vtables.count)
        set_flag(&census->has_vtables);
    if (census->with_vtables)
        mention_targets(census, &samples->vtables);
}

/* The name of a context without samples appears only if one below it has some. */
static bool mention_node(void *context, struct pk_walker *walk, struct pk_visit visit)
{
    struct census *census = context;
    const struct pk_node *node = visit.node;
    mention_samples(census, node);
    if (node->samples.exist && node->caller)
        for (const struct pk_node *frame = node->caller; frame->caller && !frame->samples.exist;
             frame = frame->caller)
            mention(census, frame->function);
    return census->is_full || (pk_visit_children(walk, &node->samples.inlinees) &&
                               pk_visit_children(walk, &node->callees));
}

/*
 * The table cannot grow while threads fill it. If the guess at its size is low, they start again.
 */
static bool mention_all(struct pk_sample_order *order, bool with_vtables)
{
    struct pk_sample_profile *profile = order->profile;
    size_t nnames = pk_functions_count(profile->functions);
    size_t guess = PK_MIN(nnames, pk_arena_nbytes(&profile->arena) / sizeof(struct pk_count));
    guess = PK_MAX(guess, profile->root.callees.count);
    order->nslots = 1;
    while (order->nslots < guess / 2 * 3 + (size_t)order->nthreads * MIN_SLOTS_PER_THREAD)
        order->nslots *= 2;
    for (;; order->nslots *= 4) {
        order->slots = pk_pages_alloc(order->nslots * sizeof *order->slots);
        struct census census = {.order = order, .with_vtables = with_vtables};
        if (!order->slots ||
            !pk_walk_in_any_order(order->nthreads, (struct pk_visit){.node = &profile->root},
                                  mention_node, &census, NULL))
            return false;
        order->has_call_targets = census.has_call_targets;
        order->has_inlinees = census.has_inlinees;
        order->has_vtables = census.has_vtables;
        if (!census.is_full)
            return PK_VEC_RESERVE(&order->functions, census.nfunctions);
        pk_pages_free(order->slots, order->nslots * sizeof *order->slots);
    }
}

struct ranking {
    struct pk_sample_order *order;
    struct pk_keyed *nameless; /* MD5s */
    struct pk_name **names;
    atomic_size_t nnameless, nnames;
};

/* The two lists get the functions in no particular order, since they are sorted next. */
static struct pk_error *find_names(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    struct ranking *ranking = context;
    struct pk_ranked_function *slots = ranking->order->slots;
    const struct pk_map *by_md5 = &ranking->order->profile->functions->by_md5;
    size_t nnames = 0;
    size_t nnameless = 0;
    for (size_t i = range.start; i < range.end; i++) {
        if (slots[i].md5) {
            slots[i].name = pk_map_get(by_md5, slots[i].md5);
            *(slots[i].name ? &nnames : &nnameless) += 1;
        }
    }
    struct pk_name **names = ranking->names + atomic_fetch_add(&ranking->nnames, nnames);
    struct pk_keyed *nameless =
        ranking->nameless + atomic_fetch_add(&ranking->nnameless, nnameless);
    for (size_t i = range.start; i < range.end; i++) {
        if (slots[i].name)
            *names++ = (struct pk_name *)slots[i].name;
        else if (slots[i].md5)
            *nameless++ = (struct pk_keyed){.key = slots[i].md5};
    }
    return NULL;
}

static struct pk_error *list_functions(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct ranking *ranking = context;
    struct pk_sample_order *order = ranking->order;
    for (size_t i = range.start; i < range.end; i++) {
        uint64_t md5 = i < order->nnameless ? ranking->nameless[i].key
                                            : ranking->names[i - order->nnameless]->md5;
        order->functions.items[i] = slot_of(order, md5);
    }
    return NULL;
}

/* Those without a name come first, by MD5. The rest follow in the order of their names. */
static bool sort_functions(struct pk_sample_order *order)
{
    size_t room = order->functions.capacity + 1;
    struct ranking ranking = {.order = order,
                              .nameless = reallocarray(NULL, room, sizeof *ranking.nameless),
                              .names = (struct pk_name **)reallocarray(NULL, room, sizeof(void *))};
    bool ok = ranking.nameless && ranking.names;
    if (ok) {
        pk_mutex_lock(&order->profile->functions->lock);
        pk_for_ranges(order->nthreads, order->nslots, RANGE_LENGTH, find_names, &ranking);
        pk_mutex_unlock(&order->profile->functions->lock);
        ok = pk_sort_keyed_on(order->nthreads, ranking.nameless, ranking.nnameless) &&
             pk_sort_names_on(order->nthreads, ranking.names, ranking.nnames);
    }
    if (ok) {
        order->nnameless = ranking.nnameless;
        order->functions.count = ranking.nnameless + ranking.nnames;
        pk_for_ranges(order->nthreads, order->functions.count, RANGE_LENGTH, list_functions,
                      &ranking);
    }
    free(ranking.nameless);
    free((void *)ranking.names);
    return ok;
}

static struct pk_error *rank_functions(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct pk_sample_order *order = context;
    for (size_t i = range.start; i < range.end; i++)
        order->functions.items[i]->rank = (uint32_t)i;
    return NULL;
}

static uint64_t rank_node(const void *order, struct pk_node *node)
{
    node->rank = slot_of(order, node->function)->rank;
    return node->rank;
}

static int compare_children(const void *left, const void *right)
{
    const struct pk_node *a = *(struct pk_node *const *)left;
    const struct pk_node *b = *(struct pk_node *const *)right;
    return a->location != b->location ? PK_COMPARE(a->location, b->location)
                                      : PK_COMPARE(a->rank, b->rank);
}

static void rank_and_sort(const struct pk_sample_order *order, struct pk_children *children)
{
    for (size_t i = 0; i < children->count; i++)
        rank_node(order, children->items[i]);
    pk_sort_children(children, compare_children);
}

static bool sort_and_list(void *context, struct pk_walker *walk, struct pk_visit visit)
{
    const struct pk_sample_order *order = context;
    struct pk_node *node = visit.node;
    if (node == &order->profile->root)
        return pk_sort_bases(node, order->nthreads, rank_node, order) &&
               pk_visit_children(walk, &node->callees);
    rank_and_sort(order, &node->callees);
    if (node->samples.exist || !node->caller) {
        pk_list_node(walk, node);
        rank_and_sort(order, &node->samples.inlinees);
        if (!pk_visit_children(walk, &node->samples.inlinees))
            return false;
    }
    return pk_visit_children(walk, &node->callees);
}

static size_t is_inlinee(const void *context, size_t index)
{
    const struct pk_sample_order *order = context;
    return order->has_inlinees && !order->nodes.items[index]->caller;
}

static struct pk_error *list_contexts(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct pk_sample_order *order = context;
    for (size_t i = range.start; i < range.end; i++) {
        struct pk_node *node = order->nodes.items[order->firsts[i]];
        order->contexts.items[i] = node;
        order->hottest[i] = (struct pk_keyed){.key = ~node->samples.total, .number = i};
    }
    return NULL;
}

/* Picks the contexts out of the nodes. */
static bool find_contexts(struct pk_sample_order *order)
{
    struct pk_piles piles;
    bool ok = pk_deal(&piles, order->nthreads, order->nodes.count, 2, is_inlinee, order);
    size_t count = ok ? piles.starts[1] : 0;
    order->firsts = pk_arena_array(&order->arena, count + 1, sizeof *order->firsts);
    order->hottest = pk_arena_array(&order->arena, count, sizeof *order->hottest);
    struct pk_node **contexts =
        (struct pk_node **)pk_arena_array(&order->arena, count, sizeof(void *));
    ok = ok && order->firsts && order->hottest && contexts;
    if (ok) {
        order->contexts = (pk_node_list){.items = contexts, .count = count};
        memcpy(order->firsts, piles.items, count * sizeof *order->firsts);
        order->firsts[count] = (uint32_t)order->nodes.count;
        pk_for_ranges(order->nthreads, count, RANGE_LENGTH, list_contexts, order);
    }
    pk_piles_free(&piles);
    return ok;
}

bool pk_sample_order_renumber(struct pk_sample_order *order)
{
    pk_for_ranges(order->nthreads, order->functions.count, RANGE_LENGTH, rank_functions, order);
    free((void *)order->nodes.items);
    if (!pk_walk_and_list(order->nthreads, &order->profile->root, sort_and_list, order,
                          &order->nodes) ||
        !find_contexts(order) ||
        !pk_sort_keyed_on(order->nthreads, order->hottest, order->contexts.count))
        return false;
    uint64_t nnodes = 0;
    for (struct pk_keyed *next = order->hottest; next < order->hottest + order->contexts.count;
         next++) {
        next->key = nnodes;
        nnodes += order->firsts[next->number + 1] - order->firsts[next->number];
    }
    return true;
}

bool pk_sample_order_init(struct pk_sample_order *order, struct pk_sample_profile *profile,
                          bool with_vtables)
{
    *order = (struct pk_sample_order){.profile = profile, .nthreads = pk_sample_threads(profile)};
    return mention_all(order, with_vtables) && sort_functions(order) &&
           pk_sample_order_renumber(order);
}

void pk_sample_order_free(struct pk_sample_order *order)
{
    free((void *)order->functions.items);
    free((void *)order->nodes.items);
    free(order->ranked.items);
    pk_pages_free(order->slots, order->nslots * sizeof *order->slots);
    pk_arena_free(&order->arena);
}

struct pk_sample_order pk_order_for_thread(const struct pk_sample_order *order)
{
    struct pk_sample_order copy = *order;
    memset(&copy.ranked, 0, sizeof copy.ranked);
    return copy;
}

struct pk_error *pk_end_order_for_thread(struct pk_sample_order *copy)
{
    free(copy->ranked.items);
    return copy->out_of_memory ? pk_error_nomem() : NULL;
}

static int compare_by_name(const void *a, const void *b)
{
    return PK_COMPARE(((const struct pk_ranked_count *)a)->function->rank,
                      ((const struct pk_ranked_count *)b)->function->rank);
}

static int compare_by_count(const void *left, const void *right)
{
    const struct pk_ranked_count *a = left;
    const struct pk_ranked_count *b = right;
    return a->count != b->count ? PK_COMPARE(b->count, a->count) : compare_by_name(a, b);
}

struct pk_ranked_site pk_next_site(struct pk_sample_order *order, const struct pk_counts *counts,
                                   size_t *next)
{
    const struct pk_count *first = &counts->items[*next];
    bool is_line = first->function == PK_THE_LINE_ITSELF;
    struct pk_ranked_site site = {.location = first->location, .count = is_line ? first->count : 0};
    size_t start = *next + is_line;
    *next = pk_counts_end_of(counts, start, site.location);
    if (!PK_VEC_RESERVE(&order->ranked, *next - start)) {
        order->out_of_memory = true;
        return site;
    }
    struct pk_ranked_count *targets = order->ranked.items;
    for (size_t i = start; i < *next; i++)
        targets[site.ntargets++] = (struct pk_ranked_count){
            slot_of(order, counts->items[i].function), counts->items[i].count};
    if (site.ntargets > 1)
        qsort(targets, site.ntargets, sizeof *targets,
              is_line ? compare_by_count : compare_by_name);
    site.targets = targets;
    return site;
}

struct pk_ranked_site pk_vtables_at(struct pk_sample_order *order, const struct pk_samples *samples,
                                    uint64_t location)
{
    size_t index = pk_counts_seek(&samples->vtables, location, 0);
    if (index == samples->vtables.count || samples->vtables.items[index].location != location)
        return (struct pk_ranked_site){.location = location};
    return pk_next_site(order, &samples->vtables, &index);
}

void pk_put_targets(struct pk_sink *sink, struct pk_ranked_site site, const char *before,
                    const char *after)
{
    for (size_t i = 0; i < site.ntargets; i++) {
        pk_put_string(sink, before);
        pk_put_ranked(sink, site.targets[i].function);
        pk_put_byte(sink, ':');
        pk_put_decimal(sink, site.targets[i].count);
        pk_put_string(sink, after);
    }
}
