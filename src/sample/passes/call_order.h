/* call_order.h - the functions of a context profile, callers before their callees. */
#ifndef PK_SAMPLE_PASSES_CALL_ORDER_H
#define PK_SAMPLE_PASSES_CALL_ORDER_H

#include "sample/profile.h"

/* What the pre-inliner needs to know of a node, side by side with that of the others. */
struct pk_listed_context {
    struct pk_node *node; /* NULL if it has no samples */
    uint64_t ncalls;      /* 0 unless it and its caller have samples */
    uint64_t function;
    uint32_t depth;  /* 0 for a base profile */
    uint32_t caller; /* by its index, unless it is a base profile */
    uint32_t turn;   /* of its function in the order */
};

/* Every node below the root, depth first. */
struct pk_listed_contexts {
    struct pk_listed_context *items;
    size_t count, nturns;
};

/*
 * Sets the callers and the turns. Calls that add up to cold_count or less are ignored, so that
 * noise does not change the order. Within a cycle, the hottest calls decide. False if memory runs
 * out.
 */
PK_MUST_USE bool pk_order_top_down(struct pk_listed_contexts *contexts,
                                   struct pk_functions *functions, uint64_t cold_count);

#endif
