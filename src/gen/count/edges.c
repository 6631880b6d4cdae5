#include "gen/count/edges.h"

#include "base/threads.h"
#include "os/pages.h"

enum { FIRST_NSLOTS = 1 << 10, LOOKAHEAD = 16 };

static struct pk_edge *place_edge(struct pk_edge_table *table, struct pk_edge edge)
{
    size_t place = pk_edge_hash(edge.group, edge.from, edge.to);
    while (table->slots[place & (table->nslots - 1)].is_used)
        place++;
    struct pk_edge *slot = &table->slots[place & (table->nslots - 1)];
    *slot = edge;
    return slot;
}

static void free_slots(struct pk_edge *slots, size_t nslots)
{
    if (slots)
        pk_pages_free(slots, nslots * sizeof *slots);
}

static bool grow(struct pk_edge_table *table)
{
    struct pk_edge *old = table->slots;
    size_t nold = table->nslots;
    size_t nslots = nold ? 2 * nold : FIRST_NSLOTS;
    struct pk_edge *slots = nslots <= UINT32_MAX ? pk_pages_alloc(nslots * sizeof *slots) : NULL;
    if (!slots)
        return false;
    table->slots = slots;
    table->nslots = nslots;
    for (size_t i = 0; i < nold; i++)
        if (old[i].is_used)
            place_edge(table, old[i]);
    free_slots(old, nold);
    return true;
}

void pk_edge_reserve(struct pk_edge_table *table, size_t count)
{
    while (count > table->nslots / 2 && !table->out_of_memory)
        table->out_of_memory = !grow(table);
}

struct pk_edge *pk_edge_insert(struct pk_edge_table *table, uint32_t group, uint32_t from,
                               uint32_t to)
{
    pk_edge_reserve(table, table->count + 1);
    if (table->out_of_memory) {
        table->spare.count = 0;
        return &table->spare;
    }
    table->count++;
    return place_edge(table, (struct pk_edge){group, from, to, true});
}

void pk_edge_flush(struct pk_edge_table *table, struct pk_edge_queue *queue)
{
    const struct pk_queued_edge *end = queue->items + queue->count;
    struct pk_queued_edge *missed = queue->items;
    /* Most edges are in their first slot. Setting the others aside takes no branch. */
    struct pk_edge *slots = table->slots;
    size_t mask = table->nslots - 1;
    for (const struct pk_queued_edge *edge = queue->items; table->nslots && edge < end; edge++) {
        struct pk_edge *slot = &slots[edge->hash & mask];
        bool is_there = slot->is_used & !((slot->group ^ edge->group) | (slot->from ^ edge->from) |
                                          (slot->to ^ edge->to));
        slot->count = pk_saturating_sum(slot->count, edge->count & -(uint64_t)is_there);
        *missed = *edge;
        missed += !is_there;
    }
    end = table->nslots ? missed : end;
    for (const struct pk_queued_edge *edge = queue->items; edge < end; edge++)
        pk_edge_add(table, edge->group, edge->from, edge->to, edge->count);
    queue->count = 0;
}

void pk_edge_table_free(struct pk_edge_table *table)
{
    free_slots(table->slots, table->nslots);
    *table = (struct pk_edge_table){0};
}

/* Two stable sorts. The group waits for the second in the number, above the slot's index. */
static bool sort_slots(const struct pk_edge_table *table, struct pk_keyed *order)
{
    size_t count = 0;
    for (size_t i = 0; i < table->nslots; i++) {
        const struct pk_edge *edge = &table->slots[i];
        if (edge->is_used)
            order[count++] = (struct pk_keyed){(uint64_t)edge->from << 32 | edge->to,
                                               {(uint64_t)edge->group << 32 | i}};
    }
    if (!pk_sort_keyed(order, count))
        return false;
    for (size_t i = 0; i < count; i++)
        order[i].key = order[i].number >> 32;
    return pk_sort_keyed(order, count);
}

bool pk_edges_finish(struct pk_edge_table *table, pk_edge_list *list)
{
    struct pk_keyed *order = calloc(table->count + 1, sizeof *order);
    bool ok = !table->out_of_memory && order && sort_slots(table, order) &&
              PK_VEC_RESERVE(list, table->count + 1);
    for (size_t i = 0; ok && i < table->count; i++) {
        __builtin_prefetch(
            &table->slots[(uint32_t)order[PK_MIN(i + LOOKAHEAD, table->count)].number]);
        list->items[list->count++] = table->slots[(uint32_t)order[i].number];
    }
    free(order);
    pk_edge_table_free(table);
    return ok;
}

struct finishing {
    struct pk_edge_table *const *tables;
    pk_edge_list *const *lists;
    bool ok[2];
};

static struct pk_error *finish_one(void *context, unsigned thread, size_t index)
{
    (void)thread;
    struct finishing *job = context;
    job->ok[index] = pk_edges_finish(job->tables[index], job->lists[index]);
    return NULL;
}

bool pk_edges_finish_both(struct pk_edge_table *const tables[2], pk_edge_list *const lists[2],
                          unsigned nthreads)
{
    struct finishing job = {tables, lists};
    pk_for_each(nthreads, 2, finish_one, &job);
    return job.ok[0] && job.ok[1];
}

struct pk_edge_slice pk_edges_in(const pk_edge_list *list, uint32_t group, size_t *next)
{
    size_t low = *next;
    for (size_t high = list->count; low < high && list->items[low].group < group;) {
        size_t middle = low + (high - low) / 2;
        if (list->items[middle].group < group)
            low = middle + 1;
        else
            high = middle;
    }
    for (*next = low; *next < list->count && list->items[*next].group == group;)
        ++*next;
    return (struct pk_edge_slice){list->items + low, *next - low};
}

bool pk_sweep(struct pk_sweep *sweep, struct pk_edge_slice ranges)
{
    sweep->pieces.count = sweep->ends.count = 0;
    if (!PK_VEC_RESERVE(&sweep->ends, ranges.count) ||
        !PK_VEC_RESERVE(&sweep->pieces, 2 * ranges.count))
        return false;
    struct pk_keyed *ends = sweep->ends.items;
    for (size_t i = 0; i < ranges.count; i++)
        ends[i] = (struct pk_keyed){ranges.items[i].to + UINT64_C(1), {ranges.items[i].count}};
    if (!pk_sort_keyed(ends, ranges.count))
        return false;
    pk_uint128 sum = 0;
    uint32_t at = 0;
    for (size_t nbegun = 0, nended = 0; nended < ranges.count;) {
        bool begins = nbegun < ranges.count && ranges.items[nbegun].from < ends[nended].key;
        uint32_t next = begins ? ranges.items[nbegun].from : (uint32_t)ends[nended].key;
        if (nbegun > nended && next > at)
            sweep->pieces.items[sweep->pieces.count++] =
                (struct pk_edge){0, at, next - 1, .count = (uint64_t)PK_MIN(sum, UINT64_MAX)};
        at = next;
        sum = begins ? sum + ranges.items[nbegun++].count : sum - ends[nended++].number;
    }
    return true;
}

void pk_sweep_free(struct pk_sweep *sweep)
{
    free(sweep->pieces.items);
    free(sweep->ends.items);
}
