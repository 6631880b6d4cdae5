/*
 * sizes.h - how many bytes of code a function took in each place that it was inlined.
 *
 * The trie runs backwards, from a function to its callers, so that the longest known end of any
 * context can be found.
 */
#ifndef PK_GEN_BINARY_SIZES_H
#define PK_GEN_BINARY_SIZES_H

#include "gen/binary/scopes.h"

/* A zeroed struct is empty. A node's total is its size, if its samples exist. */
struct pk_sizes {
    struct pk_node root;
    struct pk_arena arena;
};

/* Measures the profiled functions, whose sources and probes must have been read. */
PK_MUST_USE bool pk_measure_sizes(struct pk_sizes *sizes, struct pk_scopes *scopes);

uint64_t pk_size_in_context(const void *sizes, const struct pk_node *context);

#endif
