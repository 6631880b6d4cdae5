/*
 * order.c - ranking the functions, so that sorting and writing compare numbers and not names.
 *
 * One walk numbers the functions as it meets them, and gives each node its function's number. The
 * names are then sorted once, and a table from old numbers to new turns each node's into its rank.
 */
#include "sample/order.h"

#include "base/threads.h"
#include "sample/contexts.h"

enum { LOOKAHEAD = 16, NODES_PER_TASK = 1 << 14 };

/* Returns the function's rank, which until they are sorted is the order of their mention. */
static uint32_t mention(struct pk_sample_order *order, uint64_t md5)
{
    const struct pk_ranked_function *known = pk_map_get(&order->by_md5, md5);
    if (known)
        return known->rank;
    struct pk_ranked_function *function = pk_arena_alloc(&order->arena, sizeof *function);
    if (!function || !pk_map_add(&order->by_md5, md5, function) ||
        !PK_VEC_PUSH(&order->functions, function)) {
        order->out_of_memory = true;
        return 0;
    }
    *function =
        (struct pk_ranked_function){.md5 = md5,
                                    .name = pk_functions_name(order->profile->functions, md5),
                                    .rank = (uint32_t)order->functions.count - 1};
    order->nnameless += !function->name;
    return function->rank;
}

/* Returns whether there are any. */
static bool mention_targets(struct pk_sample_order *order, const struct pk_counts *counts)
{
    bool found = false;
    for (size_t i = 0; i < counts->count; i++) {
        if (counts->items[i].function != PK_THE_LINE_ITSELF) {
            mention(order, counts->items[i].function);
            found = true;
        }
    }
    return found;
}

/* Returns whether the node or any below it has samples. Only then does its name appear. */
static bool mention_all(struct pk_sample_order *order, struct pk_node *node, bool with_vtables)
{
    const struct pk_samples *samples = &node->samples;
    order->out_of_memory |= !PK_VEC_PUSH(&order->nodes, node);
    order->has_call_targets |= mention_targets(order, &samples->body);
    order->has_vtables |= samples->vtables.count > 0;
    if (with_vtables)
        mention_targets(order, &samples->vtables);
    for (size_t i = 0; i < samples->inlinees.count; i++)
        mention_all(order, pk_walk_to(&samples->inlinees, i), with_vtables);
    bool appears = samples->exist;
    for (size_t i = 0; i < node->callees.count; i++)
        appears |= mention_all(order, pk_walk_to(&node->callees, i), with_vtables);
    node->rank = appears && node->function ? mention(order, node->function) : 0;
    return appears;
}

static int compare_md5s(const void *a, const void *b)
{
    return PK_COMPARE((*(struct pk_ranked_function *const *)a)->md5,
                      (*(struct pk_ranked_function *const *)b)->md5);
}

/* Those without a name move to the front, by MD5. The rest follow in the order of their names. */
static bool sort_functions(struct pk_sample_order *order)
{
    struct pk_ranked_function **functions = order->functions.items;
    size_t count = order->functions.count;
    struct pk_name **names = pk_arena_array(&order->arena, count, sizeof(void *));
    if (!names)
        return false;
    size_t nnames = 0;
    for (size_t i = 0; i < count; i++) {
        if (functions[i]->name)
            names[nnames++] = (struct pk_name *)functions[i]->name;
        else
            functions[i - nnames] = functions[i];
    }
    if (nnames < count)
        qsort(functions, order->nnameless, sizeof(void *), compare_md5s);
    if (!pk_sort_names(names, nnames))
        return false;
    for (size_t i = 0; i < nnames; i++)
        functions[order->nnameless + i] =
            (struct pk_ranked_function *)pk_map_slot(&order->by_md5, names[i]->md5)->value;
    return true;
}

static int compare_children(const void *left, const void *right)
{
    const struct pk_node *a = *(struct pk_node *const *)left;
    const struct pk_node *b = *(struct pk_node *const *)right;
    return a->location != b->location ? PK_COMPARE(a->location, b->location)
                                      : PK_COMPARE(a->rank, b->rank);
}

struct renumbering {
    const pk_node_list *nodes;
    const uint32_t *ranks; /* by the old rank */
};

static struct pk_error *renumber_some(void *context, unsigned thread, size_t task)
{
    (void)thread;
    const struct renumbering *job = context;
    struct pk_node *const *nodes = job->nodes->items;
    size_t end = PK_MIN((task + 1) * NODES_PER_TASK, job->nodes->count);
    for (size_t i = task * NODES_PER_TASK; i < end; i++) {
        if (i + LOOKAHEAD < end)
            __builtin_prefetch(&nodes[i + LOOKAHEAD]->rank, 1);
        nodes[i]->rank = job->ranks[nodes[i]->rank];
    }
    return NULL;
}

/* Every node must have its new rank, since a child may belong to another task. */
static struct pk_error *sort_some(void *context, unsigned thread, size_t task)
{
    (void)thread;
    const pk_node_list *nodes = context;
    for (size_t i = task * NODES_PER_TASK; i < PK_MIN((task + 1) * NODES_PER_TASK, nodes->count);
         i++) {
        pk_prefetch_listed(nodes, i, true);
        pk_sort_children(&nodes->items[i]->samples.inlinees, compare_children);
        pk_sort_children(&nodes->items[i]->callees, compare_children);
    }
    return NULL;
}

bool pk_sample_order_renumber(struct pk_sample_order *order)
{
    uint32_t *ranks = pk_arena_zeros(&order->arena, order->functions.count + 1, sizeof *ranks);
    if (!ranks)
        return false;
    for (uint32_t i = 0; i < order->functions.count; i++) {
        ranks[order->functions.items[i]->rank] = i;
        order->functions.items[i]->rank = i;
    }
    size_t ntasks = order->nodes.count / NODES_PER_TASK + 1;
    pk_for_each(order->nthreads, ntasks, renumber_some,
                &(struct renumbering){&order->nodes, ranks});
    pk_for_each(order->nthreads, ntasks, sort_some, &order->nodes);
    order->contexts.count = 0;
    if (!pk_list_contexts(&order->profile->root, &order->contexts))
        return false;
    order->hottest = pk_arena_array(&order->arena, order->contexts.count, sizeof *order->hottest);
    for (size_t i = 0; order->hottest && i < order->contexts.count; i++)
        order->hottest[i] =
            (struct pk_keyed){.key = ~order->contexts.items[i]->samples.total, .number = i};
    return order->hottest && pk_sort_keyed(order->hottest, order->contexts.count);
}

bool pk_sample_order_init(struct pk_sample_order *order, struct pk_sample_profile *profile,
                          bool with_vtables, unsigned nthreads)
{
    *order = (struct pk_sample_order){.profile = profile, .nthreads = pk_thread_count(nthreads)};
    mention_all(order, &profile->root, with_vtables);
    return !order->out_of_memory && sort_functions(order) && pk_sample_order_renumber(order);
}

void pk_sample_order_free(struct pk_sample_order *order)
{
    free(order->functions.items);
    free(order->contexts.items);
    free((void *)order->nodes.items);
    free(order->ranked.items);
    pk_map_free(&order->by_md5);
    pk_arena_free(&order->arena);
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
            pk_map_slot(&order->by_md5, counts->items[i].function)->value, counts->items[i].count};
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
