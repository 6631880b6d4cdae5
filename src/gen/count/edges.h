/*
 * edges.h - counts of ranges and branches, each between two instructions and within a group.
 *
 * A group is a call stack or a context, by number; 0 is none. A table gathers edges, and a list has
 * them in order. Zeroed structs are empty.
 */
#ifndef PK_GEN_COUNT_EDGES_H
#define PK_GEN_COUNT_EDGES_H

#include "base/ratio.h"
#include "base/sort.h"

struct pk_edge {
    uint32_t group, from, to;
    bool is_used; /* false in the free slots of a table */
    uint64_t count;
};

static inline struct pk_edge pk_edge(uint32_t group, uint32_t from, uint32_t to, uint64_t count)
{
    return (struct pk_edge){
        .group = group, .from = from, .to = to, .is_used = true, .count = count};
}

struct pk_edge_table {
    struct pk_edge *slots;
    size_t nslots, count;
    bool out_of_memory;
    struct pk_edge spare; /* takes what is added after that, so that callers need not check */
};

typedef PK_VEC(struct pk_edge) pk_edge_list;

struct pk_edge *pk_edge_insert(struct pk_edge_table *table, uint32_t group, uint32_t from,
                               uint32_t to);

static inline size_t pk_edge_hash(uint32_t group, uint32_t from, uint32_t to)
{
    uint64_t mixed = ((uint64_t)from << 32 | to) * 0x9e3779b97f4a7c15U;
    return (size_t)((mixed ^ mixed >> 32 ^ group) * 0xd6e8feb86659fd93U >> 32);
}

/* Finds the edge, or adds it with a count of 0. Valid until the next call. */
static inline struct pk_edge *pk_edge_of(struct pk_edge_table *table, uint32_t group, uint32_t from,
                                         uint32_t to)
{
    for (size_t place = pk_edge_hash(group, from, to); table->nslots; place++) {
        struct pk_edge *slot = &table->slots[place & (table->nslots - 1)];
        if (!slot->is_used)
            break;
        if (!((slot->group ^ group) | (slot->from ^ from) | (slot->to ^ to)))
            return slot;
    }
    return pk_edge_insert(table, group, from, to);
}

static inline void pk_edge_add(struct pk_edge_table *table, uint32_t group, uint32_t from,
                               uint32_t to, uint64_t count)
{
    struct pk_edge *edge = pk_edge_of(table, group, from, to);
    edge->count = pk_saturating_sum(edge->count, count);
}

/*
 * Edges on their way into a table. In a large table each is a cache miss. So its slot is prefetched
 * as it joins the queue, and the misses of the whole queue overlap.
 */
struct pk_edge_queue {
    struct pk_queued_edge {
        uint32_t group, from, to, hash;
        uint64_t count;
    } items[32];
    size_t count;
};

void pk_edge_flush(struct pk_edge_table *table, struct pk_edge_queue *queue);

static inline void pk_edge_enqueue(struct pk_edge_table *table, struct pk_edge_queue *queue,
                                   uint32_t group, uint32_t from, uint32_t to, uint64_t count)
{
    if (queue->count == PK_COUNT_OF(queue->items))
        pk_edge_flush(table, queue);
    uint32_t hash = (uint32_t)pk_edge_hash(group, from, to);
    queue->items[queue->count++] = (struct pk_queued_edge){group, from, to, hash, count};
    if (table->nslots)
        __builtin_prefetch(&table->slots[hash & (table->nslots - 1)]);
}

/* Empties the table, and keeps its slots. */
void pk_edge_table_clear(struct pk_edge_table *table);
void pk_edge_table_free(struct pk_edge_table *table);

/* Moves a table's edges to an empty list, by group, from and to. False if memory ever ran out. */
PK_MUST_USE bool pk_edges_finish(struct pk_edge_table *table, pk_edge_list *list);

/* Some edges in a row of a list. */
struct pk_edge_slice {
    const struct pk_edge *items;
    size_t count;
};

/* The edges of a group, which lie at *next or after it. Moves *next past them. */
struct pk_edge_slice pk_edges_in(const pk_edge_list *list, uint32_t group, size_t *next);

/* A walk over the groups that have any edges. */
struct pk_group_walk {
    uint32_t number;
    struct pk_edge_slice ranges, branches;
    struct pk_edge_slice later_ranges, later_branches;
};

/* Stands before the first of the groups from start up to end. */
struct pk_group_walk pk_walk_groups(const pk_edge_list *ranges, const pk_edge_list *branches,
                                    size_t start, size_t end);

/* False after the last. */
bool pk_next_group(struct pk_group_walk *walk);

/* Cuts ranges that overlap into pieces that do not, each with the sum of their counts. */
struct pk_sweep {
    pk_edge_list pieces; /* in order */
    PK_VEC(struct pk_keyed) ends;
};

PK_MUST_USE bool pk_sweep(struct pk_sweep *sweep, struct pk_edge_slice ranges);
void pk_sweep_free(struct pk_sweep *sweep);

#endif
