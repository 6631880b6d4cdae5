#include "gen/count/edges.h"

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
    pk_pages_free(old, nold * sizeof *old);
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
    return place_edge(table, (struct pk_edge){group, from, to, .is_used = true});
}

/*
 * Most edges are in the first slot that they hash to, but which ones cannot be predicted. So the
 * first loop has no branch: it adds each count or else 0, and copies each edge to a list that grows
 * only at a miss. The second loop searches for those.
 */
void pk_edge_flush(struct pk_edge_table *table, struct pk_edge_queue *queue)
{
    const struct pk_queued_edge *end = queue->items + queue->count;
    struct pk_queued_edge *missed = queue->items;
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
    pk_pages_free(table->slots, table->nslots * sizeof *table->slots);
    *table = (struct pk_edge_table){0};
}

/*
 * Two stable sorts: by from and to, and then by group. Until then the group is kept in the number,
 * above the slot's index.
 */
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

bool pk_next_group(const pk_edge_list *ranges, const pk_edge_list *branches,
                   struct pk_edge_group *group)
{
    group->number = UINT32_MAX;
    if (group->next_range < ranges->count)
        group->number = ranges->items[group->next_range].group;
    if (group->next_branch < branches->count)
        group->number = PK_MIN(group->number, branches->items[group->next_branch].group);
    group->ranges = pk_edges_in(ranges, group->number, &group->next_range);
    group->branches = pk_edges_in(branches, group->number, &group->next_branch);
    return group->ranges.count || group->branches.count;
}

/*
 * A sweep line. The ranges are sorted by their starts already, so it sorts their ends and walks the
 * two lists in step. Between two neighbouring points, the sum of the open ranges is constant.
 */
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
            sweep->pieces.items[sweep->pieces.count++] = (struct pk_edge){
                .from = at, .to = next - 1, .count = (uint64_t)PK_MIN(sum, UINT64_MAX)};
        at = next;
        if (begins)
            sum += ranges.items[nbegun++].count;
        else
            sum -= ends[nended++].number;
    }
    return true;
}

void pk_sweep_free(struct pk_sweep *sweep)
{
    free(sweep->pieces.items);
    free(sweep->ends.items);
}
