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
#include "base/sort.h"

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
    uint32_t number;       /* in the order of first contexts */
    bool is_ordered;
};

struct graph {
    PK_VEC(struct vertex) vertices; /* by name */
    PK_VEC(struct call) calls;
    uint32_t *places;      /* by a vertex's number: its index, and in the end its turn */
    struct pk_map numbers; /* by function */
    struct pk_map counts;  /* of calls, by the numbers of the caller and the callee */
    struct pk_arena arena; /* for what the maps point to */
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

/* UINT32_MAX if memory runs out. */
static uint32_t number_of(struct graph *g, uint64_t function)
{
    const uint32_t *known = pk_map_get(&g->numbers, function);
    if (known)
        return *known;
    struct vertex v = {.function = function, .number = (uint32_t)g->vertices.count};
    known = pk_arena_copy(&g->arena, &v.number, 1, sizeof v.number);
    return known && pk_map_add(&g->numbers, function, known) && PK_VEC_PUSH(&g->vertices, v)
               ? v.number
               : UINT32_MAX;
}

static bool count_calls(struct graph *g, uint32_t caller, uint32_t callee, uint64_t ncalls)
{
    uint64_t key = (uint64_t)caller << 32 | callee;
    uint64_t *count = (uint64_t *)pk_map_get(&g->counts, key);
    if (count) {
        *count = pk_saturating_sum(*count, ncalls);
        return true;
    }
    count = pk_arena_copy(&g->arena, &ncalls, 1, sizeof ncalls);
    return count && pk_map_add(&g->counts, key, count);
}

/* Each context is a call. For now, its turn is the number of its vertex. */
static bool add_contexts(struct graph *g, const struct pk_listed_contexts *contexts)
{
    struct pk_listed_context *all = contexts->items;
    for (uint32_t i = 0; i < contexts->count; i++) {
        all[i].turn = number_of(g, all[i].function);
        if (all[i].turn == UINT32_MAX)
            return false;
        if (!all[i].depth)
            continue;
        uint32_t caller = i - 1;
        while (all[caller].depth >= all[i].depth)
            caller = all[caller].caller;
        all[i].caller = caller;
        if (!count_calls(g, all[caller].turn, all[i].turn, all[i].ncalls))
            return false;
    }
    return true;
}

static bool sort_vertices(struct graph *g, struct pk_functions *functions)
{
    struct vertex *vertices = g->vertices.items;
    g->places = calloc(g->vertices.count, sizeof *g->places);
    if (!g->places)
        return false;
    for (size_t i = 0; i < g->vertices.count; i++)
        vertices[i].name = pk_functions_name(functions, vertices[i].function);
    qsort(vertices, g->vertices.count, sizeof *vertices, compare_names);
    for (uint32_t i = 0; i < g->vertices.count; i++) {
        vertices[i].leader = &vertices[i];
        g->places[vertices[i].number] = i;
    }
    return true;
}

/* Sorting the calls by caller and callee leaves each vertex's in a row. */
static bool add_calls(struct graph *g, uint64_t cold_count)
{
    struct pk_keyed *calls = calloc(g->counts.count + 1, sizeof *calls);
    size_t ncalls = 0;
    for (size_t i = 0; calls && i < g->counts.nslots; i++) {
        uint64_t key = g->counts.slots[i].key;
        const uint64_t *count = g->counts.slots[i].value;
        if (count && (!cold_count || *count > cold_count))
            calls[ncalls++] = (struct pk_keyed){.key = (uint64_t)g->places[key >> 32] << 32 |
                                                       g->places[(uint32_t)key],
                                                .number = *count};
    }
    bool ok = calls && pk_sort_keyed(calls, ncalls) && PK_VEC_RESERVE(&g->calls, ncalls);
    for (size_t i = 0; ok && i < ncalls; i++) {
        struct call *call = &g->calls.items[g->calls.count++];
        *call = (struct call){.caller = &g->vertices.items[calls[i].key >> 32],
                              .callee = &g->vertices.items[(uint32_t)calls[i].key],
                              .count = calls[i].number};
        if (!call->caller->calls)
            call->caller->calls = call->caller->next_call = call;
        call->caller->calls_end = call + 1;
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
    queue[0] = members[0]; // NOLINT(clang-analyzer-security.ArrayBound): no vertex comes twice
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

bool pk_order_top_down(struct pk_listed_contexts *contexts, struct pk_functions *functions,
                       uint64_t cold_count)
{
    if (!contexts->count)
        return true;
    struct graph g = {0};
    bool ok =
        add_contexts(&g, contexts) && sort_vertices(&g, functions) && add_calls(&g, cold_count);
    size_t count = g.nunordered = g.vertices.count;
    g.stack = (struct vertex **)calloc(count + 1, sizeof *g.stack);
    g.order = (struct vertex **)calloc(count + 1, sizeof *g.order);
    ok = ok && g.stack && g.order;
    for (size_t i = 0; ok && i < count; i++)
        ok = g.vertices.items[i].index || search(&g, &g.vertices.items[i]);
    for (size_t i = g.nunordered; ok && i < count; i++)
        g.places[g.order[i]->number] = (uint32_t)i;
    for (size_t i = 0; ok && i < contexts->count; i++)
        contexts->items[i].turn = g.places[contexts->items[i].turn];
    contexts->nturns = count;
    free((void *)g.stack);
    free((void *)g.order);
    free(g.vertices.items);
    free(g.calls.items);
    free(g.hottest.items);
    free(g.places);
    pk_map_free(&g.numbers);
    pk_map_free(&g.counts);
    pk_arena_free(&g.arena);
    return ok;
}
