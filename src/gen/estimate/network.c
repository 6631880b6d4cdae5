/*
 * network.c - planning an elimination, and carrying it out.
 *
 * The plan has a step for each node: the node and its degree, each neighbour with the edge to it,
 * the edge between each two neighbours, and the degree again, for the way back.
 */
#include "gen/estimate/network.h"

#include "base/map.h"

/* The neighbours of a node with more are joined to the ground instead, which bounds the work. */
enum { MAX_DEGREE = 24 };

/* An item of a list, which ends with index 0. */
struct link {
    uint32_t node, edge, next;
};

struct planner {
    struct pk_network *network;
    struct node {
        uint32_t neighbours, degree;
        bool is_gone;
    } *nodes;
    PK_VEC(struct link) links;
    struct pk_map edges;                /* their numbers, by their two nodes */
    uint32_t by_degree[MAX_DEGREE + 2]; /* lists, where a node stays after its degree changes */
    bool out_of_memory;
};

static void push(struct planner *p, uint32_t *list, uint32_t node, uint32_t edge)
{
    if (PK_VEC_PUSH(&p->links, (struct link){.node = node, .edge = edge, .next = *list}))
        *list = (uint32_t)p->links.count - 1;
    else
        p->out_of_memory = true;
}

static void emit(struct planner *p, uint32_t word)
{
    p->out_of_memory |= !PK_VEC_PUSH(&p->network->steps, word);
}

/* Finds or adds it. */
static uint32_t edge_between(struct planner *p, uint32_t a, uint32_t b)
{
    if (a == b)
        return 0;
    if (!a || !b)
        return a + b;
    uint64_t key = (uint64_t)PK_MIN(a, b) << 32 | PK_MAX(a, b);
    uint32_t edge = (uint32_t)(uintptr_t)pk_map_get(&p->edges, key);
    if (edge)
        return edge;
    edge = p->network->nedges++;
    p->out_of_memory |=
        !pk_map_add(&p->edges, key, (void *)(uintptr_t)edge); // NOLINT(performance-no-int-to-ptr)
    push(p, &p->nodes[a].neighbours, b, edge);
    push(p, &p->nodes[b].neighbours, a, edge);
    p->nodes[a].degree++;
    p->nodes[b].degree++;
    return edge;
}

static uint32_t rank_of(const struct node *node)
{
    return PK_MIN(node->degree, MAX_DEGREE + 1);
}

static void enqueue(struct planner *p, uint32_t node)
{
    push(p, &p->by_degree[rank_of(&p->nodes[node])], node, 0);
}

/* A node of the least degree; or 0 if all are gone. */
static uint32_t next_node(struct planner *p)
{
    for (uint32_t rank = 0; rank < PK_COUNT_OF(p->by_degree); rank++) {
        while (p->by_degree[rank]) {
            struct link link = p->links.items[p->by_degree[rank]];
            p->by_degree[rank] = link.next;
            if (!p->nodes[link.node].is_gone && rank_of(&p->nodes[link.node]) == rank)
                return link.node;
        }
    }
    return 0;
}

static void eliminate(struct planner *p, uint32_t node)
{
    uint32_t degree = p->nodes[node].degree;
    p->nodes[node].is_gone = true;
    emit(p, node);
    emit(p, degree);
    size_t first = p->network->steps.count;
    for (uint32_t i = p->nodes[node].neighbours; i; i = p->links.items[i].next) {
        struct link link = p->links.items[i];
        if (p->nodes[link.node].is_gone)
            continue;
        emit(p, link.node);
        emit(p, link.edge);
        p->nodes[link.node].degree--;
    }
    for (size_t i = 0; i < degree && !p->out_of_memory; i++) {
        uint32_t neighbour = p->network->steps.items[first + 2 * i];
        for (size_t j = i + 1; j < degree && degree <= MAX_DEGREE; j++)
            emit(p, edge_between(p, neighbour, p->network->steps.items[first + 2 * j]));
        enqueue(p, neighbour);
    }
    emit(p, degree);
}

bool pk_plan_network(struct pk_network *network, uint32_t nnodes, struct pk_network_edge *edges,
                     size_t nedges)
{
    network->nnodes = network->nedges = nnodes;
    struct planner p = {.network = network, .nodes = calloc(nnodes, sizeof *p.nodes)};
    /* The room is what most graphs need. */
    p.out_of_memory = !p.nodes || !pk_map_reserve(&p.edges, nedges) ||
                      !PK_VEC_RESERVE(&p.links, 2 * nedges + 4 * (size_t)nnodes) ||
                      !PK_VEC_RESERVE(&network->steps, 8 * (size_t)nnodes) ||
                      !PK_VEC_PUSH(&p.links, (struct link){0});
    for (size_t i = 0; i < nedges && !p.out_of_memory; i++)
        edges[i].number = edge_between(&p, edges[i].from, edges[i].to);
    for (uint32_t node = nnodes; node-- > 1 && !p.out_of_memory;)
        enqueue(&p, node);
    for (uint32_t node; !p.out_of_memory && (node = next_node(&p));)
        eliminate(&p, node);
    free(p.nodes);
    free(p.links.items);
    pk_map_free(&p.edges);
    return !p.out_of_memory;
}

/*
 * Shares out the node's current and its edges among its neighbours. Its own edges are left with
 * those shares, and its current becomes the potential that it has if theirs are all 0. No
 * conductance is ever subtracted, so they may differ by any factor. Returns the next step.
 */
static const uint32_t *pass_on(const uint32_t *step, double *conductances, double *currents)
{
    uint32_t node = step[0];
    size_t degree = step[1];
    const uint32_t *neighbours = step + 2;
    const uint32_t *joining = neighbours + 2 * degree;
    double to_ground = conductances[node];
    double total = to_ground;
    for (size_t i = 0; i < degree; i++)
        total += conductances[neighbours[2 * i + 1]];
    double resistance = total > 0 ? 1 / total : 0;
    double current = currents[node];
    for (size_t i = 0; i < degree; i++) {
        double own = conductances[neighbours[2 * i + 1]];
        double share = conductances[neighbours[2 * i + 1]] = own * resistance;
        currents[neighbours[2 * i]] += share * current;
        conductances[neighbours[2 * i]] += share * (degree > MAX_DEGREE ? total - own : to_ground);
        for (size_t j = i + 1; j < degree && degree <= MAX_DEGREE; j++)
            conductances[*joining++] += share * conductances[neighbours[2 * j + 1]];
    }
    currents[node] = current * resistance;
    return joining + 1;
}

void pk_solve_network(const struct pk_network *network, double *conductances, double *currents)
{
    const uint32_t *first = network->steps.items;
    const uint32_t *step = first;
    for (uint32_t i = 1; i < network->nnodes; i++)
        step = pass_on(step, conductances, currents);
    while (step != first) {
        size_t degree = step[-1];
        step -= 3 + 2 * degree + (degree > MAX_DEGREE ? 0 : degree * (degree - 1) / 2);
        double potential = currents[step[0]];
        for (size_t i = 1; i <= degree; i++)
            potential += conductances[step[2 * i + 1]] * currents[step[2 * i]];
        currents[step[0]] = potential;
    }
    currents[0] = 0;
}
