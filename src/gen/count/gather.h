/* gather.h - from edges in any order and in many places to one sorted list, on several threads. */
#ifndef PK_GEN_COUNT_GATHER_H
#define PK_GEN_COUNT_GATHER_H

#include "gen/count/edges.h"

/* The slots of a table, or the items of a list. Only those that are used count. */
struct pk_edge_array {
    const struct pk_edge *items;
    size_t count;
    /* If it is not NULL, it changes a copy of each edge, or returns false to leave that out. */
    bool (*convert)(const void *context, struct pk_edge *edge);
    const void *context;
};

typedef PK_VEC(struct pk_edge_array) pk_edge_arrays;

/* A conversion. Its context is an array of uint32_t, with the new number of each group. */
bool pk_renumber_group(const void *numbers, struct pk_edge *edge);

/* Fills an empty list, by group, from and to. Equal edges add up. False if memory runs out. */
PK_MUST_USE bool pk_gather_edges(const struct pk_edge_array *arrays, size_t narrays,
                                 unsigned nthreads, pk_edge_list *list);

/* The same for the converted edges of one list. */
PK_MUST_USE static inline bool pk_convert_edges(const pk_edge_list *source,
                                                bool (*convert)(const void *, struct pk_edge *),
                                                const void *context, unsigned nthreads,
                                                pk_edge_list *list)
{
    const struct pk_edge_array array = {source->items, source->count, convert, context};
    return pk_gather_edges(&array, 1, nthreads, list);
}

#endif
