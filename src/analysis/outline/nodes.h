/* nodes.h - the nodes of a sample profile as a list, so that threads can share them evenly. */
#ifndef PK_ANALYSIS_OUTLINE_NODES_H
#define PK_ANALYSIS_OUTLINE_NODES_H

#include "sample/tree.h"

/* Depth first from the root, with a node's inlinees before its callees. */
struct pk_node_list {
    struct pk_node **nodes;
    uint32_t *parents; /* their places in the list */
    size_t count;
};

/* Sets each node's index to its place. Free the list even if memory runs out. */
PK_MUST_USE bool pk_list_nodes(struct pk_node_list *list, struct pk_node *root, unsigned nthreads);
void pk_node_list_free(struct pk_node_list *list);

#endif
