#include "base/llvm/tables.h"

/* An open-addressed table whose probes step 1, 2, 3... and that grows at three quarters full. */
struct probing {
    size_t first_nslots, second_nslots;
    bool grows_before_inserting;
};

struct table {
    struct pk_keyed *slots; /* a NULL pointer marks a free one */
    size_t nslots;
};

static void insert(struct table *table, struct pk_keyed item)
{
    size_t index = (size_t)item.key;
    for (size_t step = 1; table->slots[index & (table->nslots - 1)].pointer; step++)
        index += step;
    table->slots[index & (table->nslots - 1)] = item;
}

static bool resize(struct table *table, size_t nslots, struct pk_arena *arena)
{
    struct table old = *table;
    *table = (struct table){pk_arena_zeros(arena, nslots, sizeof *table->slots), nslots};
    for (size_t i = 0; table->slots && i < old.nslots; i++)
        if (old.slots[i].pointer)
            insert(table, old.slots[i]);
    return table->slots != NULL;
}

/* Rearranges items as the table lists them after they are inserted in turn. */
static bool order_as_table(struct pk_keyed *items, size_t count, struct probing probing,
                           struct pk_arena *arena)
{
    struct table table = {0};
    if (!resize(&table, probing.first_nslots, arena))
        return false;
    for (size_t i = 0; i < count; i++) {
        size_t larger = PK_MAX(table.nslots * 2, probing.second_nslots);
        if (probing.grows_before_inserting && (i + 1) * 4 >= table.nslots * 3 &&
            !resize(&table, larger, arena))
            return false;
        insert(&table, items[i]);
        if ((i + 1) * 4 > table.nslots * 3 && !resize(&table, larger, arena))
            return false;
    }
    for (size_t i = 0; i < table.nslots; i++)
        if (table.slots[i].pointer)
            *items++ = table.slots[i];
    return true;
}

bool pk_llvm_dense_map_order(struct pk_keyed *items, size_t count, struct pk_arena *arena)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t product = items[i].key * 0xbf58476d1ce4e5b9U;
        items[i].key = product ^ product >> 31;
    }
    const struct probing probing = {
        .first_nslots = 4, .second_nslots = 64, .grows_before_inserting = true};
    return order_as_table(items, count, probing, arena);
}

bool pk_llvm_string_map_order(struct pk_keyed *items, size_t count, struct pk_arena *arena)
{
    const struct probing probing = {.first_nslots = 16, .second_nslots = 32};
    return order_as_table(items, count, probing, arena);
}
