#include "instr/format/llvm_order.h"

/*
 * More records than this for one name keep hash order: colliding hashes would take quadratic time.
 */
enum { MAX_REORDERED_RECORDS = 512 };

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

bool pk_llvm_order_records(const struct pk_record **records, size_t count, struct pk_arena *arena)
{
    if (count < 2 || count > MAX_REORDERED_RECORDS)
        return true;
    struct pk_keyed *items = pk_arena_array(arena, count, sizeof *items);
    if (!items)
        return false;
    for (size_t i = 0; i < count; i++)
        items[i] = (struct pk_keyed){.key = records[i]->ordinal, .pointer = (void *)records[i]};
    if (!pk_sort_keyed(items, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        uint64_t product = ((const struct pk_record *)items[i].pointer)->hash * 0xbf58476d1ce4e5b9U;
        items[i].key = product ^ product >> 31;
    }
    if (!order_as_table(items, count, (struct probing){4, 64, true}, arena))
        return false;
    for (size_t i = 0; i < count; i++)
        records[i] = items[i].pointer;
    return true;
}

bool pk_llvm_order_vtable_names(pk_name_list *names, struct pk_arena *arena)
{
    struct pk_keyed *items = pk_arena_array(arena, names->count, sizeof *items);
    if (!items)
        return false;
    for (size_t i = 0; i < names->count; i++) {
        struct pk_name *name = names->items[i];
        items[i] =
            (struct pk_keyed){.key = pk_hash_bytes(name->text, name->length), .pointer = name};
    }
    /* The names pass through two tables: the reader's and the writer's. */
    for (int pass = 0; pass < 2; pass++)
        if (!order_as_table(items, names->count, (struct probing){16, 32, false}, arena))
            return false;
    for (size_t i = 0; i < names->count; i++)
        names->items[i] = items[i].pointer;
    return true;
}
