/*
 * table_writer.h - writing a hash table of the MemProf section, in pieces.
 *
 * A table is its chains of entries, and then its buckets. The data of an entry is a row of items,
 * between any two of which a piece may end.
 */
#ifndef PK_MEMPROF_FORMAT_TABLE_WRITER_H
#define PK_MEMPROF_FORMAT_TABLE_WRITER_H

#include "base/arena.h"
#include "base/threads.h"
#include "base/vec.h"
#include "io/sink.h"

struct pk_heap_entry_size {
    uint64_t nbytes;
    size_t nitems; /* at least 1 */
};

/* Any thread may call these, with the index of an entry. */
struct pk_heap_table_kind {
    uint64_t (*key_of)(const void *context, size_t index);
    struct pk_heap_entry_size (*size_of)(const void *context, size_t index);
    void (*put_items)(const void *context, struct pk_range items, struct pk_sink *sink);
    bool omits_key_size;
};

/* Where a piece starts. */
struct pk_heap_table_cut {
    size_t place, item;
};

/* Starts zeroed but for the first three. */
struct pk_heap_table {
    const struct pk_heap_table_kind *kind;
    const void *context;
    size_t count;

    uint64_t chains_at, buckets_at, end; /* offsets in the file */
    uint64_t chains_end;
    uint64_t *keys; /* these two by index */
    struct pk_heap_entry_size *sizes;
    struct pk_heap_table_place *places; /* the entries in the order of the file */
    uint64_t *buckets;
    size_t nbuckets;
    PK_VEC(struct pk_heap_table_cut) cuts; /* and then the end */
    struct pk_arena arena;
};

struct pk_error *pk_plan_heap_table(struct pk_heap_table *table, unsigned nthreads,
                                    uint64_t offset);
struct pk_error *pk_write_heap_table(const struct pk_heap_table *table, unsigned nthreads,
                                     struct pk_sink *sink);
void pk_heap_table_free(struct pk_heap_table *table);

#endif
