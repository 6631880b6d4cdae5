/*
 * raw_dumps.h - what a raw heap profile holds, before its addresses mean anything.
 *
 * A process writes a dump whenever it is asked to, and at exit: a header, its segments, what it
 * measured under each stack's id, and the stacks. The dumps of one file add up by id.
 * Libraries may come and go between dumps, so the file's segments are those of all its dumps.
 */
#ifndef PK_MEMPROF_FORMAT_RAW_DUMPS_H
#define PK_MEMPROF_FORMAT_RAW_DUMPS_H

#include "io/cursor.h"
#include "memprof/format/read.h"

struct pk_raw_context {
    uint64_t id;
    size_t offset;                    /* of its first mention */
    struct pk_allocation *allocation; /* or NULL */
    const uint8_t *addresses;         /* in the file, innermost first; or NULL */
    size_t naddresses;
};

/* Starts zeroed. */
struct pk_raw_dumps {
    PK_VEC(struct pk_raw_context *) contexts; /* in the order of first mention */
    /* The runtime numbers stacks from 1, so an array finds nearly all, and a map any others. */
    struct pk_raw_context **by_small_id;
    size_t nsmall_ids;
    struct pk_map by_id;
    struct pk_arena arena;
};

/* The profile gets its version, schema and segments, and owns the allocations. */
void pk_read_raw_dumps(struct pk_cursor *c, const struct pk_heap_reader *reader,
                       struct pk_heap_profile *profile, struct pk_raw_dumps *dumps);
void pk_raw_dumps_free(struct pk_raw_dumps *dumps);

#endif
