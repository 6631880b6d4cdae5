/* table_reader.h - finding the entries of a hash table of the MemProf section. */
#ifndef PK_MEMPROF_FORMAT_TABLE_READER_H
#define PK_MEMPROF_FORMAT_TABLE_READER_H

#include "io/cursor.h"

struct pk_stored_table {
    uint64_t chains_at, buckets_at;
    bool omits_key_size;
};

/* Calls visit for each entry in the order of the file, with the cursor confined to its data. */
void pk_walk_stored_table(struct pk_cursor *c, struct pk_stored_table table,
                          void (*visit)(void *context, uint64_t key), void *context);

/* For whoever has read an entry's data. */
void pk_check_end_of_entry(struct pk_cursor *c);

/* Takes a fault in data that was read after the walk, or NULL. It lies before any that the walk
 * met. */
void pk_blame_entry(struct pk_cursor *c, struct pk_error *fault);

/* Enters the span between two offsets that the header gave, as pk_cursor_enter() does. */
size_t pk_enter_stored_span(struct pk_cursor *c, uint64_t start, uint64_t end, const char *field);

#endif
