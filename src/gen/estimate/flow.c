/*
 * flow.c - a minimum-cost flow, by Newton's method on one cycle at a time.
 *
 * Adding the same amount all round a cycle keeps what enters each node equal to what leaves. So
 * each sweep() builds a spanning tree, in which every other arc closes one cycle, and improve()
 * moves flow round that cycle to lower its cost.
 */
#include "gen/estimate/flow.h"

#include "base/sort.h"

#define TRICKLE 1e-4 /* of samples on every arc, which keeps its count above 0 */

enum { NSTEPS = 3, MAX_CYCLE_LENGTH = 1024 };

struct node {
    struct pk_flow_arc *up; /* in the tree; NULL at a root */
    uint32_t leader, size;  /* for union-find */
    size_t visit;           /* the last search that came here */
    uint32_t nsteps;        /* that it had taken */
};

struct step {
    struct pk_flow_arc *arc;
    double sign; /* -1 against the arc */
};

struct solver {
    struct pk_flow_graph *graph;
    struct node *nodes;
    struct pk_keyed *order;
    size_t nvisits;
    struct step cycle[2 * MAX_CYCLE_LENGTH + 1];
};

static uint32_t other_end(const struct pk_flow_arc *arc, uint32_t node)
{
    return arc->from ^ arc->to ^ node;
}

/*
 * One Newton step: minus the slope of the cycle's cost over its curvature. No count may lose more
 * than half, which keeps them all above 0.
 */
static void improve(const struct step *cycle, size_t length)
{
    double slope = 0;
    double curvature = 0;
    double lowest = -0x1p80;
    double highest = 0x1p80;
    for (const struct step *step = cycle; step < cycle + length; step++) {
        double count = step->arc->count;
        double rate = (step->arc->nsamples + TRICKLE) / count;
        slope += step->sign * (step->arc->exposure - rate);
        curvature += PK_MAX(rate, step->arc->exposure) / count;
        if (step->sign > 0)
            lowest = PK_MAX(lowest, -count / 2);
        else
            highest = PK_MIN(highest, count / 2);
    }
    double change = PK_MAX(lowest, PK_MIN(highest, -slope / curvature));
    for (size_t i = 0; i < length; i++)
        cycle[i].arc->count += cycle[i].sign * change;
}

/*
 * Puts in s->cycle the arc and the path through the tree between its ends, and returns the length.
 * The two ends climb in turns, marking their nodes, until one meets the other's mark. 0 if they do
 * not meet soon.
 */
static size_t find_cycle(struct solver *s, struct pk_flow_arc *arc)
{
    uint32_t at[2] = {arc->to, arc->from};
    uint32_t nsteps[2] = {0};
    size_t visit = s->nvisits += 2;
    for (unsigned turn = 0; turn < 2 * MAX_CYCLE_LENGTH; turn++) {
        unsigned side = turn % 2;
        struct node *node = &s->nodes[at[side]];
        if (node->visit == visit + !side) {
            nsteps[!side] = node->nsteps;
            memmove(s->cycle + nsteps[0], s->cycle + MAX_CYCLE_LENGTH,
                    nsteps[1] * sizeof *s->cycle);
            s->cycle[nsteps[0] + nsteps[1]] = (struct step){arc, 1};
            return nsteps[0] + nsteps[1] + 1;
        }
        node->visit = visit + side;
        node->nsteps = nsteps[side];
        if (!node->up)
            continue;
        s->cycle[side * MAX_CYCLE_LENGTH + nsteps[side]++] =
            (struct step){node->up, (node->up->from == at[side]) == side ? -1 : 1};
        at[side] = other_end(node->up, at[side]);
    }
    return 0;
}

static struct node *leader_of(struct node *nodes, uint32_t node)
{
    while (nodes[node].leader != node)
        node = nodes[node].leader = nodes[nodes[node].leader].leader;
    return &nodes[node];
}

/*
 * Adds an arc to the tree, or returns false if its ends are in one tree already. The smaller side
 * is hung from the arc, by reversing the links from there up to its root.
 */
static bool join(struct node *nodes, struct pk_flow_arc *arc)
{
    bool is_from_smaller = leader_of(nodes, arc->from)->size < leader_of(nodes, arc->to)->size;
    uint32_t node = is_from_smaller ? arc->from : arc->to;
    struct node *smaller = leader_of(nodes, node);
    struct node *larger = leader_of(nodes, other_end(arc, node));
    if (smaller == larger)
        return false;
    smaller->leader = larger->leader;
    larger->size += smaller->size;
    while (arc) {
        struct pk_flow_arc *next = nodes[node].up;
        nodes[node].up = arc;
        node = next ? other_end(next, node) : node;
        arc = next;
    }
    return true;
}

/*
 * Kruskal's algorithm. The tree gets the arcs with the largest counts, which leave the most room
 * for a step.
 */
static bool sweep(struct solver *s)
{
    struct pk_flow_graph *graph = s->graph;
    for (uint32_t i = 0; i < graph->nnodes; i++)
        s->nodes[i] = (struct node){.leader = i, .size = 1};
    for (size_t i = 0; i < graph->arcs.count; i++)
        s->order[i] = (struct pk_keyed){pk_largest_first(graph->arcs.items[i].count),
                                        .pointer = &graph->arcs.items[i]};
    if (!pk_sort_keyed(s->order, graph->arcs.count))
        return false;
    for (size_t i = 0; i < graph->arcs.count; i++) {
        struct pk_flow_arc *arc = s->order[i].pointer;
        size_t length = join(s->nodes, arc) ? 0 : find_cycle(s, arc);
        for (int step = 0; length && step < NSTEPS; step++)
            improve(s->cycle, length);
    }
    return true;
}

/* Follows an arc from the end that is its key, and queues the other end if that is new. */
static void reach(struct node *nodes, const struct pk_keyed *arc, uint32_t *queue, size_t *nqueued)
{
    uint32_t reached = other_end(arc->pointer, (uint32_t)arc->key);
    if (reached && !nodes[reached].up) {
        nodes[reached].up = arc->pointer;
        queue[(*nqueued)++] = reached;
    }
}

/*
 * Sees to it that code which ran has a way in or, backwards, a way out, with counts of at least 1.
 * A breadth-first search from the callers gives each node the arc that leads to it. It takes an arc
 * that seems not to have run only when it has no other, so as not to cut through idle code. Then,
 * from the far end, each arc that ran raises the one before it.
 */
static bool raise_paths(struct solver *s, bool is_backwards)
{
    struct node *nodes = s->nodes;
    size_t narcs = s->graph->arcs.count;
    for (size_t i = 0; i < narcs; i++) {
        struct pk_flow_arc *arc = &s->graph->arcs.items[i];
        s->order[i] = (struct pk_keyed){is_backwards ? arc->to : arc->from, .pointer = arc};
    }
    uint32_t *queue = calloc(s->graph->nnodes, sizeof *queue);
    size_t *deferred = calloc(narcs + 1, sizeof *deferred); /* indices into order */
    bool ok = queue && deferred && pk_sort_keyed(s->order, narcs);
    memset(nodes, 0, s->graph->nnodes * sizeof *nodes);
    for (size_t i = narcs; i-- > 0;)
        nodes[s->order[i].key].visit = i; /* its first arc */
    size_t nqueued = ok;
    size_t ndeferred = 0;
    for (size_t next = 0, next_deferred = 0; next < nqueued || next_deferred < ndeferred;) {
        if (next == nqueued) {
            reach(nodes, &s->order[deferred[next_deferred++]], queue, &nqueued);
            continue;
        }
        uint32_t node = queue[next++];
        for (size_t i = nodes[node].visit; i < narcs && s->order[i].key == node; i++) {
            if (((const struct pk_flow_arc *)s->order[i].pointer)->count < 1)
                deferred[ndeferred++] = i;
            else
                reach(nodes, &s->order[i], queue, &nqueued);
        }
    }
    while (nqueued-- > 1) {
        uint32_t node = queue[nqueued];
        struct pk_flow_arc *nearer = nodes[other_end(nodes[node].up, node)].up;
        if (nearer && nodes[node].up->count >= 1)
            nearer->count = PK_MAX(nearer->count, 1);
    }
    free(queue);
    free(deferred);
    return ok;
}

static bool solve(struct pk_flow_graph *graph, bool (*step)(struct solver *))
{
    struct solver s; /* an initializer would clear the cycle, which takes longer than most sweeps */
    s.graph = graph;
    s.nodes = calloc(graph->nnodes, sizeof *s.nodes);
    s.order = calloc(graph->arcs.count + 1, sizeof *s.order);
    s.nvisits = 0;
    bool ok = s.nodes && s.order && step(&s);
    free(s.nodes);
    free(s.order);
    return ok;
}

bool pk_improve_flow(struct pk_flow_graph *graph)
{
    return solve(graph, sweep);
}

static bool raise_both_ways(struct solver *s)
{
    return raise_paths(s, false) && raise_paths(s, true);
}

bool pk_connect_flow(struct pk_flow_graph *graph)
{
    return solve(graph, raise_both_ways);
}
