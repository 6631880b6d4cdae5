/*
 * stack_reader.h - the stacks that the functions of a MemProf section refer to.
 *
 * The frames are read first, and any table of stacks. Then any thread can follow a reference.
 */
#ifndef PK_MEMPROF_FORMAT_STACK_READER_H
#define PK_MEMPROF_FORMAT_STACK_READER_H

#include "memprof/format/table_reader.h"
#include "memprof/stacks.h"
#include "memprof/versions.h"

/* Starts zeroed but for the first three. */
struct pk_stored_stacks {
    struct pk_heap_stacks *table;
    enum pk_stack_storage storage;
    unsigned nthreads;

    struct pk_map frames_by_id, stacks_by_id;
    pk_frame_numbers frame_array; /* our number for each of the file's frames */
    const uint8_t *words;         /* the array of stacks */
    size_t nwords;
    struct pk_expanded_stack *expanded; /* a hash table, by where each starts in that array */
    size_t nexpanded_slots;
    _Atomic uint64_t nframes_expanded;
};

/* One for each thread. Starts zeroed but for the first two. */
struct pk_stack_reader {
    struct pk_stored_stacks *stored;
    struct pk_stack_adder adder;
    pk_frame_numbers frames;
    uint64_t nframes_uncounted;
};

void pk_stack_reader_free(struct pk_stack_reader *reader);

/* Either the tables that the version has, or else the two arrays, which start at the cursor. */
void pk_read_frame_table(struct pk_stored_stacks *stored, struct pk_cursor *c,
                         struct pk_stored_table table);
void pk_read_stack_table(struct pk_stored_stacks *stored, struct pk_cursor *c,
                         struct pk_stored_table table);
void pk_read_stack_arrays(struct pk_stored_stacks *stored, struct pk_cursor *c, uint64_t stacks_at,
                          uint64_t end);

/* Prepares for so many references at most, and forgets earlier ones. False if memory runs out. */
PK_MUST_USE bool pk_expect_references(struct pk_stored_stacks *stored, size_t count);

/* NULL if reading fails. */
const struct pk_heap_stack *pk_read_stack_reference(struct pk_stack_reader *reader,
                                                    struct pk_cursor *c);

/* Ask once the readers are freed. Only with one thread does the right reference get the blame. */
bool pk_stacks_are_too_many(const struct pk_stored_stacks *stored, const struct pk_file *file);

void pk_stored_stacks_free(struct pk_stored_stacks *stored);

#endif
