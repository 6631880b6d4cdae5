/*
 * raw_dumps.h - what a raw heap profile holds, before its addresses mean anything.
 *
 * A process writes a dump whenever it is asked to, and at exit: a header, its segments, a block of
 * what it measured under each stack's id, and the stacks. The dumps of one file add up by id, so a
 * context is all the records with one id. Libraries may come and go between dumps, so the file's
 * segments are those of all its dumps.
 */
#ifndef PK_MEMPROF_FORMAT_RAW_DUMPS_H
#define PK_MEMPROF_FORMAT_RAW_DUMPS_H

#include "io/cursor.h"
#include "memprof/entries.h"
#include "memprof/format/read.h"

/* A block or a stack. Each starts with its id. */
struct pk_raw_record {
    union {
        uint64_t id;
        struct pk_allocation
            *allocation; /* of a context that is expanded; NULL if it is left out */
    };
    union {
        size_t offset;
        size_t innermost; /* the index of that allocation's innermost address */
    };

    uint32_t next; /* one more than the index of the next with that id, or 0 */
    bool is_stack;
    bool starts_context;
    bool ends_bucket; /* for linking the contexts */
};

/* Starts zeroed but for the first three. */
struct pk_raw_dumps {
    const struct pk_file *file;
    unsigned nthreads;
    /* For all that reading needs. Unlike malloc(), it keeps nothing back for each thread that has
     * read. */
    struct pk_arena *scratch;
    const struct pk_raw_heap_format *format;
    size_t field_offsets[PK_HEAP_END_OF_FIELDS + 1]; /* in a block, after the id */
    struct pk_raw_record *records; /* dump by dump: its blocks, and then its stacks */
    size_t nrecords;
    size_t max_nstacks; /* of one dump */
};

/* A range of records that is worth handing to a thread. */
enum { PK_RAW_RANGE_NRECORDS = 1024 };

/* Checks the whole file. The profile gets its version, schema and segments. */
struct pk_error *pk_read_raw_dumps(struct pk_raw_dumps *dumps, const struct pk_heap_reader *reader,
                                   struct pk_heap_profile *profile);

struct pk_raw_stack {
    const uint8_t *addresses; /* innermost first */
    size_t count;
};

static inline struct pk_raw_stack pk_raw_stack_at(const struct pk_raw_dumps *dumps, size_t offset)
{
    const uint8_t *record = dumps->file->data + offset;
    return (struct pk_raw_stack){.addresses = record + 16,
                                 .count = (size_t)pk_load_le64(record + 8)};
}

/* A context is known by the index of its first record. */
struct pk_raw_context {
    struct pk_raw_stack stack; /* zeroed if it has none */
    bool has_block;
};

struct pk_raw_context pk_raw_context_at(const struct pk_raw_dumps *dumps, size_t index);

/* For a loop over the contexts before end, whose blocks and stacks lie far apart. */
static inline void pk_raw_read_ahead(const struct pk_raw_dumps *dumps, size_t index, size_t end)
{
    enum { LOOKAHEAD = 8, USUAL_STACK_NBYTES = 320 };
    if (index + LOOKAHEAD >= end || !dumps->records[index + LOOKAHEAD].starts_context)
        return;
    const struct pk_raw_record *record = &dumps->records[index + LOOKAHEAD];
    __builtin_prefetch(dumps->file->data + record->offset);
    if (record->next)
        pk_prefetch(dumps->file->data + dumps->records[record->next - 1].offset,
                    USUAL_STACK_NBYTES);
}

/* The sum of a context's blocks, with no stack yet. NULL if memory runs out. */
struct pk_allocation *pk_add_up_blocks(const struct pk_raw_dumps *dumps, size_t index,
                                       uint32_t schema, bool keeps_histogram,
                                       struct pk_arena *arena);

/* Orders the addresses of all stacks: by context, and then from the innermost. It is never 0. */
static inline uint64_t pk_raw_position(size_t context, size_t index)
{
    return ((uint64_t)context << 32) + index + 1;
}

#endif
