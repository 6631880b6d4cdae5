/*
 * shared.h - edges and stacks that any thread may add to.
 *
 * An edge's hash chooses one of many tables, each with its own lock. Zeroed structs are empty.
 */
#ifndef PK_GEN_COUNT_SHARED_H
#define PK_GEN_COUNT_SHARED_H

#include "base/threads.h"
#include "gen/count/gather.h"
#include "gen/count/stacks.h"

enum { PK_NEDGE_SHARDS = 256 };

struct pk_shared_edges {
    struct pk_edge_shard {
        struct pk_spinlock lock;
        struct pk_edge_table table;
    } shards[PK_NEDGE_SHARDS];
};

/*
 * Moves a table's edges here, and returns how many were new. groups is NULL, or has their new
 * numbers. Running out of memory shows in the table.
 */
size_t pk_share_edges(struct pk_shared_edges *shared, struct pk_edge_table *table,
                      const uint32_t *groups);

/* Appends an array, with groups as above. False if memory runs out, or ever did for the table. */
PK_MUST_USE bool pk_list_table(pk_edge_arrays *arrays, const struct pk_edge_table *table,
                               const uint32_t *groups);
PK_MUST_USE bool pk_list_shards(pk_edge_arrays *arrays, const struct pk_shared_edges *shared,
                                const uint32_t *groups);

void pk_shared_edges_free(struct pk_shared_edges *shared);

struct pk_shared_stacks {
    struct pk_shared_edges numbers; /* as in struct pk_stacks */
    atomic_uint count;
};

/* As pk_push_call(). Running out of memory shows when they are ordered. */
uint32_t pk_push_shared_call(struct pk_shared_stacks *shared, uint32_t caller, uint32_t call);

/*
 * Lists the stacks in an empty trie, to which none may be added later. They come depth first, so
 * neighbours share most of their calls, and no number depends on the threads. Returns an array with
 * the new number of each, or NULL if memory ever ran out.
 */
uint32_t *pk_order_stacks(const struct pk_shared_stacks *shared, unsigned nthreads,
                          struct pk_stacks *stacks);

#endif
