/*
 * flow.h - the counts of a function's blocks that best explain its samples.
 *
 * A timer measures time and not runs, and its interrupt comes late, so one block may show ten times
 * the count of a neighbour that always runs with it. Compilers turn such gaps into wrong branch
 * weights. Here, what enters a block must leave it. Among such flows, the one is chosen under which
 * the samples are most likely, if each instruction that runs has the same chance of one.
 *
 * Cheap blocks often get no samples at all, and drag down the flow through their neighbours, so
 * that loops seem to run longer than they do. A block's count is therefore the mean of that flow
 * and of what its own samples say.
 */
#ifndef PK_GEN_UNSYMBOLIZED_FLOW_H
#define PK_GEN_UNSYMBOLIZED_FLOW_H

#include "base/vec.h"

struct pk_flow_arc {
    uint32_t from, to;
    double ninstructions, nsamples; /* 0 for a branch */
    double count;
};

/* Each block is an arc from its head to its tail. Node 0 is the callers. Zeroed, it is empty. */
struct pk_flow_graph {
    uint32_t nnodes;
    PK_VEC(struct pk_flow_arc) arcs;
};

/*
 * Sets each arc's count. A block with samples gets at least 1, as do the arcs on one way to it
 * and from it. False if memory runs out.
 */
PK_MUST_USE bool pk_find_flow(struct pk_flow_graph *graph);

#endif
