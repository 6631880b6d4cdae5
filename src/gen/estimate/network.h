/*
 * network.h - the potentials in a network of conductances, given the current into each node.
 *
 * This is Gaussian elimination: a node goes, and its neighbours are joined to each other in its
 * place. Compilers make graphs that come apart with few such edges if the node with the fewest
 * neighbours goes first. The order is found once, and each solution then takes linear time.
 */
#ifndef PK_GEN_ESTIMATE_NETWORK_H
#define PK_GEN_ESTIMATE_NETWORK_H

#include "base/vec.h"

/* Node 0 is the ground. An edge to it has the number of its other node. */
struct pk_network {
    uint32_t nnodes, nedges;
    PK_VEC(uint32_t) steps; /* see network.c */
};

struct pk_network_edge {
    uint32_t from, to;
    uint32_t number; /* which all edges between those nodes share */
};

/* Plans a zeroed network, and numbers the edges. False if memory runs out. */
PK_MUST_USE bool pk_plan_network(struct pk_network *network, uint32_t nnodes,
                                 struct pk_network_edge *edges, size_t nedges);

/*
 * Replaces the current into each node with its potential, and overwrites the conductances, which
 * are by the numbers of edges. In a graph too dense to take apart, the potentials fall short.
 */
void pk_solve_network(const struct pk_network *network, double *conductances, double *currents);

#endif
