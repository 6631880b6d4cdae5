/*
 * call_order.c - ordering a call graph that has cycles.
 *
 * search() is Tarjan's algorithm. It finds the strongly connected components, the sets of functions
 * that all reach each other, with callees before callers. Within a component no order can put every
 * caller first. So span() keeps its hottest calls that form no cycle, a maximum spanning tree, and
 * order_component() sorts the functions topologically by those.
 *
 * Any such order would serve, but each gives a slightly different profile. Ties therefore break as
 * they do in LLVM: by name, and by the order in which the search leaves functions.
 */
#include "sample/passes/call_order.h"

#include "sample/contexts.h"

struct call {
    struct vertex *caller, *callee;
    uint64_t count;
    bool is_in_tree;
};

struct vertex {
    uint64_t function;
    const struct pk_name *name;
    struct call *calls, *calls_end, *next_call; /* by the callee's name */
    struct vertex *parent;                      /* the vertex that the search came from */
    struct vertex *component;                   /* its first vertex, once it is complete */
    struct vertex *leader;                      /* in the spanning tree's union-find */
    size_t index, lowlink; /* in the search, from 1; and the lowest that it can reach */
    size_t nwaiting;       /* tree calls from callers not yet in the order */
    bool is_ordered;
};

struct graph {
    PK_VEC(struct vertex) vertices; /* by name */
    PK_VEC(struct call) calls;
    struct vertex **stack; /* reached, and in no complete component yet */
    size_t nstacked, nreached;
    struct vertex **order; /* fills from the end */
    size_t nunordered;
    PK_VEC(struct pk_keyed) hottest;
};

static int compare_names(const void *left, const void *right)
{
    const struct vertex *a = left;
    const struct vertex *b = right;
    if (a->name && b->name)
        return pk_name_compare(a->name, b->name);
    return a->name || b->name ? PK_COMPARE(!b->name, !a->name)
                              : PK_COMPARE(a->function, b->function);
}

static bool add_vertices(struct graph *g, struct pk_functions *functions,
                         const pk_node_list *contexts, struct pk_map *by_function)
{
    for (size_t i = 0; i < contexts->count; i++) {
        pk_prefetch_listed(contexts, i, false);
        uint64_t function = contexts->items[i]->function;
        if (pk_map_get(by_function, function))
            continue;
        /* The map's value is a placeholder until the vertices are sorted. */
        struct vertex v = {.function = function, .name = pk_functions_name(functions, function)};
        if (!pk_map_add(by_function, function, g) || !PK_VEC_PUSH(&g->vertices, v))
            return false;
    }
    qsort(g->vertices.items, g->vertices.count, sizeof *g->vertices.items, compare_names);
    for (struct vertex *v = g->vertices.items; v < g->vertices.items + g->vertices.count; v++)
        pk_map_slot(by_function, v->function)->value = v->leader = v;
    return true;
}

/*
 * Each context is a call. Sorting them by caller and callee brings the repeats together, to be
 * summed, and leaves each vertex's calls in a row.
 */
static bool add_calls(struct graph *g, const pk_node_list *contexts,
                      const struct pk_map *by_function, uint64_t cold_count)
{
    struct vertex *vertices = g->vertices.items;
    struct pk_keyed *calls = calloc(contexts->count, sizeof *calls);
    size_t ncalls = 0;
    for (size_t i = 0; calls && i < contexts->count; i++) {
        pk_prefetch_listed(contexts, i, false);
        const struct pk_node *node = contexts->items[i];
        if (!node->caller->caller)
            continue;
        const struct vertex *caller = pk_map_get(by_function, node->caller->function);
        const struct vertex *callee = pk_map_get(by_function, node->function);
        bool is_counted = node->samples.exist && node->caller->samples.exist;
        calls[ncalls++] =
            (struct pk_keyed){(uint64_t)(caller - vertices) << 32 | (uint64_t)(callee - vertices),
                              {is_counted ? pk_call_count(node) : 0}};
    }
    bool ok = calls && pk_sort_keyed(calls, ncalls) && PK_VEC_RESERVE(&g->calls, ncalls);
    for (size_t i = 0; ok && i < ncalls;) {
        uint64_t key = calls[i].key;
        struct call call = {&vertices[key >> 32], &vertices[(uint32_t)key]};
        for (; i < ncalls && calls[i].key == key; i++)
            call.count = pk_saturating_sum(call.count, calls[i].number);
        if (cold_count && call.count <= cold_count)
            continue;
        struct call *kept = &g->calls.items[g->calls.count++];
        *kept = call;
        if (!call.caller->calls)
            call.caller->calls = call.caller->next_call = kept;
        call.caller->calls_end = kept + 1;
    }
    free(calls);
    return ok;
}

/* Union-find, with path halving. */
static struct vertex *leader_of(struct vertex *v)
{
    while (v->leader != v)
        v = v->leader = v->leader->leader;
    return v;
}

/* Kruskal's algorithm. Leaves the calls within the component in g->hottest. */
static bool span(struct graph *g, struct vertex **members, size_t count)
{
    g->hottest.count = 0;
    for (size_t i = count; i-- > 0;)
        for (struct call *call = members[i]->calls; call != members[i]->calls_end; call++)
            if (call->callee->component == members[0] &&
                !PK_VEC_PUSH(&g->hottest, (struct pk_keyed){~call->count, .pointer = call}))
                return false;
    if (!pk_sort_keyed(g->hottest.items, g->hottest.count))
        return false;
    for (size_t i = 0; i < g->hottest.count; i++) {
        struct call *call = g->hottest.items[i].pointer;
        call->is_in_tree = leader_of(call->caller) != leader_of(call->callee);
        call->callee->nwaiting += call->is_in_tree;
        leader_of(call->callee)->leader = leader_of(call->caller);
    }
    return true;
}

/*
 * Components are found callees first, so each goes before those found so far. Its place in the
 * order serves as the queue of Kahn's algorithm: a function joins once all its callers in the tree
 * have.
 */
static bool order_component(struct graph *g, struct vertex **members, size_t count)
{
    g->nunordered -= count;
    struct vertex **queue = g->order + g->nunordered;
    for (size_t i = 0; i < count; i++)
        members[i]->component = members[0];
    queue[0] = members[0];
    if (!span(g, members, count))
        return false;
    size_t nqueued = 0;
    for (size_t i = 0; i < g->hottest.count; i++) {
        struct vertex *caller = ((struct call *)g->hottest.items[i].pointer)->caller;
        if (!caller->nwaiting && !caller->is_ordered) {
            caller->is_ordered = true;
            queue[nqueued++] = caller;
        }
    }
    for (size_t i = 0; i < nqueued; i++)
        for (struct call *call = queue[i]->calls; call != queue[i]->calls_end; call++)
            if (call->is_in_tree && !--call->callee->nwaiting)
                queue[nqueued++] = call->callee;
    return true;
}

/*
 * It is a loop, and not a recursion, since a chain of calls may be as long as there are functions.
 */
static bool search(struct graph *g, struct vertex *v)
{
    while (v) {
        if (!v->index) {
            v->index = v->lowlink = ++g->nreached;
            g->stack[g->nstacked++] = v;
        }
        if (v->next_call != v->calls_end) {
            struct vertex *callee = v->next_call->callee;
            if (!callee->index) {
                callee->parent = v;
                v = callee;
                continue;
            }
            if (!callee->component)
                v->lowlink = PK_MIN(v->lowlink, callee->lowlink);
            v->next_call++;
            continue;
        }
        if (v->lowlink == v->index) {
            size_t end = g->nstacked;
            while (g->stack[--g->nstacked] != v)
                continue;
            if (!order_component(g, g->stack + g->nstacked, end - g->nstacked))
                return false;
        }
        v = v->parent;
    }
    return true;
}

bool pk_order_top_down(struct pk_sample_profile *profile, const pk_node_list *contexts,
                       uint64_t cold_count, pk_function_list *order)
{
    if (!contexts->count)
        return true;
    struct graph g = {0};
    struct pk_map by_function = {0};
    bool ok = add_vertices(&g, profile->functions, contexts, &by_function) &&
              add_calls(&g, contexts, &by_function, cold_count);
    size_t count = g.nunordered = g.vertices.count;
    g.stack = (struct vertex **)calloc(count + 1, sizeof *g.stack);
    g.order = (struct vertex **)calloc(count + 1, sizeof *g.order);
    ok = ok && g.stack && g.order;
    for (size_t i = 0; ok && i < count; i++)
        ok = g.vertices.items[i].index || search(&g, &g.vertices.items[i]);
    for (size_t i = g.nunordered; ok && i < count; i++)
        ok = PK_VEC_PUSH(order, g.order[i]->function);
    free((void *)g.stack);
    free((void *)g.order);
    free(g.vertices.items);
    free(g.calls.items);
    free(g.hottest.items);
    pk_map_free(&by_function);
    return ok;
}
