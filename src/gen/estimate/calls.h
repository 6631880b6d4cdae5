/*
 * calls.h - the flow between functions.
 *
 * A function is entered as often as it is called. So the samples of a callee tell how often the
 * blocks that call it ran, however short those are, and the reverse. Samples that show their caller
 * also tell how the calls divide among the callers, and where indirect calls go.
 */
#ifndef PK_GEN_ESTIMATE_CALLS_H
#define PK_GEN_ESTIMATE_CALLS_H

#include "gen/estimate/rates.h"

struct pk_estimated_call {
    uint32_t from, to;
    /* Both are NULL if the caller is outside or has no graph: */
    struct pk_port *port;
    struct pk_flow_arc *arc;
    bool is_direct, is_jump;
    double nseen; /* samples in the callee that showed this caller */
    double count;
};

struct pk_callee {
    struct pk_flow_arc *entry;
    struct pk_basic_block *block;
    uint64_t ncounted; /* of its entries, those that known calls explain */
};

struct pk_call_graph {
    PK_VEC(struct pk_estimated_call) calls; /* by to, and then by from */
    PK_VEC(const struct pk_estimated_call *) indirect;
    struct pk_map callees; /* by their first instruction */
    struct pk_arena arena;
};

/*
 * Fills a zeroed one, which must be freed even if this fails. callers go from calls to the
 * instructions whose samples showed them. False if memory runs out.
 */
PK_MUST_USE bool pk_link_graphs(struct pk_call_graph *calls, const pk_graph_list *graphs,
                                const struct pk_binary *binary, const pk_edge_list *callers);
void pk_call_graph_free(struct pk_call_graph *calls);

/*
 * Works out the evidence that calls and entries have from each other. That for direct calls waits
 * in their ports, since several may share an arc, until their graph takes it.
 */
void pk_weigh_calls(struct pk_call_graph *calls, const struct pk_rates *rates, unsigned nthreads);
void pk_take_call_evidence(struct pk_function_graph *graph);

/*
 * Fills an empty list with all calls, whose counts are rounded down. Those of unknown callers come
 * from outside. False if memory runs out.
 */
PK_MUST_USE bool pk_count_calls(struct pk_call_graph *calls, const pk_graph_list *graphs,
                                unsigned nthreads, pk_edge_list *branches);

static inline uint64_t pk_whole_count(double count)
{
    return count >= 0x1p64 ? UINT64_MAX : (uint64_t)count;
}

#endif
