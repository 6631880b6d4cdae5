#include "instr/format/llvm_order.h"
#include "base/llvm/tables.h"

/*
 * More records than this for one name keep hash order: colliding hashes would take quadratic time.
 */
enum { MAX_REORDERED_RECORDS = 512 };

/* LLVM keeps them in a DenseMap by hash, whose order also depends on which came first. */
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
    for (size_t i = 0; i < count; i++)
        items[i].key = ((const struct pk_record *)items[i].pointer)->hash;
    if (!pk_llvm_dense_map_order(items, count, arena))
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
        if (!pk_llvm_string_map_order(items, names->count, arena))
            return false;
    for (size_t i = 0; i < names->count; i++)
        names->items[i] = items[i].pointer;
    return true;
}
