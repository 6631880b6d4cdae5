#include "gen/count/shared.h"

/* A table takes its slots from the low bits of the hash, which has 32. */
static size_t shard_of(uint32_t group, uint32_t from, uint32_t to)
{
    return pk_edge_hash(group, from, to) / (UINT32_MAX / PK_NEDGE_SHARDS + 1);
}

/* Renumbers the groups, and links the slots of each shard. A link is an index plus 1. */
static void link_by_shard(struct pk_edge_table *table, const uint32_t *groups, uint32_t *firsts,
                          uint32_t *links)
{
    for (uint32_t i = 0; i < table->nslots; i++) {
        struct pk_edge *edge = &table->slots[i];
        if (!edge->is_used)
            continue;
        edge->group = groups ? groups[edge->group] : edge->group;
        uint32_t *first = &firsts[shard_of(edge->group, edge->from, edge->to)];
        links[i] = *first;
        *first = i + 1;
    }
}

size_t pk_share_edges(struct pk_shared_edges *shared, struct pk_edge_table *table,
                      const uint32_t *groups)
{
    if (!table->count)
        return 0;
    uint32_t firsts[PK_NEDGE_SHARDS] = {0};
    uint32_t *links = calloc(table->nslots, sizeof *links);
    if (links)
        link_by_shard(table, groups, firsts, links);
    size_t nadded = 0;
    for (size_t i = 0; links && i < PK_NEDGE_SHARDS; i++) {
        if (!firsts[i])
            continue;
        struct pk_edge_shard *shard = &shared->shards[i];
        struct pk_edge_queue queue;
        queue.count = 0;
        pk_spin_lock(&shard->lock);
        size_t before = shard->table.count;
        for (uint32_t link = firsts[i]; link; link = links[link - 1]) {
            const struct pk_edge *edge = &table->slots[link - 1];
            pk_edge_enqueue(&shard->table, &queue, edge->group, edge->from, edge->to, edge->count);
        }
        pk_edge_flush(&shard->table, &queue);
        nadded += shard->table.count - before;
        pk_spin_unlock(&shard->lock);
    }
    table->out_of_memory |= !links;
    free(links);
    pk_edge_table_clear(table);
    return nadded;
}

bool pk_list_table(pk_edge_arrays *arrays, const struct pk_edge_table *table,
                   const uint32_t *groups)
{
    const struct pk_edge_array array = {.items = table->slots,
                                        .count = table->nslots,
                                        .convert = groups ? pk_renumber_group : NULL,
                                        .context = groups};
    return !table->out_of_memory && (!table->count || PK_VEC_PUSH(arrays, array));
}

bool pk_list_shards(pk_edge_arrays *arrays, const struct pk_shared_edges *shared,
                    const uint32_t *groups)
{
    for (size_t i = 0; i < PK_NEDGE_SHARDS; i++)
        if (!pk_list_table(arrays, &shared->shards[i].table, groups))
            return false;
    return true;
}

void pk_shared_edges_free(struct pk_shared_edges *shared)
{
    for (size_t i = 0; i < PK_NEDGE_SHARDS; i++)
        if (shared->shards[i].table.slots)
            pk_edge_table_free(&shared->shards[i].table);
}

uint32_t pk_push_shared_call(struct pk_shared_stacks *shared, uint32_t caller, uint32_t call)
{
    struct pk_edge_shard *shard = &shared->numbers.shards[shard_of(caller, call, 0)];
    pk_spin_lock(&shard->lock);
    struct pk_edge *known = pk_edge_of(&shard->table, caller, call, 0);
    if (!known->count)
        known->count = ++shared->count;
    uint32_t stack = (uint32_t)known->count;
    pk_spin_unlock(&shard->lock);
    return stack;
}

/*
 * The calls are sorted by caller, and a caller has a lower number than the stacks that it leads to.
 * So a pass backwards finds the size of each subtree, and one forwards gives each its place.
 */
static void number_depth_first(const pk_edge_list *calls, uint32_t *numbers,
                               struct pk_stack *stacks)
{
    for (size_t i = calls->count; i-- > 0;) /* for now, how many lie below each */
        numbers[calls->items[i].group] += numbers[calls->items[i].count] + 1;
    numbers[0] = 0;
    uint32_t next = 0;
    for (size_t i = 0; i < calls->count; i++) {
        const struct pk_edge *call = &calls->items[i];
        if (!i || call->group != call[-1].group)
            next = numbers[call->group] + 1;
        uint32_t nbelow = numbers[call->count];
        numbers[call->count] = next;
        stacks[next - 1] = (struct pk_stack){.caller = numbers[call->group], .call = call->from};
        next += nbelow + 1;
    }
}

uint32_t *pk_order_stacks(const struct pk_shared_stacks *shared, unsigned nthreads,
                          struct pk_stacks *stacks)
{
    pk_edge_arrays arrays = {0};
    pk_edge_list calls = {0};
    uint32_t *numbers = NULL;
    if (pk_list_shards(&arrays, &shared->numbers, NULL) &&
        pk_gather_edges(arrays.items, arrays.count, nthreads, &calls) &&
        PK_VEC_RESERVE(&stacks->stacks, calls.count))
        numbers = calloc(calls.count + 1, sizeof *numbers);
    if (numbers) {
        number_depth_first(&calls, numbers, stacks->stacks.items);
        stacks->stacks.count = calls.count;
    }
    free(arrays.items);
    free(calls.items);
    return numbers;
}
