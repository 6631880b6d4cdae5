#include "instr/raw/claims.h"

/* What is known of the functions that start at one counter. */
struct start {
    uint32_t winner; /* its index plus one; 0 if none starts here */
    uint32_t room;   /* the counters up to the next start */
    uint8_t score;   /* of the winner */
    bool is_shared;
};

/* As most linkers lay them out: each function starts where the last one ended. */
static bool tiles_in_order(const struct pk_raw_layout *layout)
{
    uint32_t timestamp = pk_raw_timestamp_ncounters(&layout->model);
    uint64_t counters_end = 0;
    uint64_t bitmap_end = 0;
    for (size_t i = 0; i < layout->nfunctions; i++) {
        const struct pk_raw_function *function = &layout->functions[i];
        if (function->first_counter != counters_end + timestamp ||
            (function->bitmap_nbytes && function->first_bitmap_byte != bitmap_end))
            return false;
        counters_end += (uint64_t)timestamp + function->ncounts;
        bitmap_end += function->bitmap_nbytes;
    }
    return counters_end == layout->model.counters.count && bitmap_end == layout->model.bitmap.count;
}

/* Points a loser past the end of the sections, where pk_raw_counts_init() leaves zeros. */
static void demote(struct pk_raw_layout *layout, struct pk_raw_function *loser,
                   const struct pk_raw_function *winner)
{
    if (loser->hash == winner->hash)
        loser->ncounts = loser->bitmap_nbytes = 0;
    loser->first_counter = (uint32_t)layout->model.counters.count;
    loser->first_bitmap_byte = (uint32_t)layout->model.bitmap.count;
    layout->nzero_counters = PK_MAX(layout->nzero_counters, loser->ncounts);
    layout->nzero_bitmap_bytes = PK_MAX(layout->nzero_bitmap_bytes, loser->bitmap_nbytes);
}

/* Makes the first function at each counter its winner for now, and measures the room there. */
static void find_starts(const struct pk_raw_layout *layout, struct start *starts)
{
    uint32_t timestamp = pk_raw_timestamp_ncounters(&layout->model);
    for (size_t i = layout->nfunctions; i > 0; i--) {
        struct start *start = &starts[layout->functions[i - 1].first_counter - timestamp];
        start->is_shared = start->winner != 0;
        start->winner = (uint32_t)i;
    }
    uint32_t room = 0;
    for (size_t i = layout->model.counters.count; i-- > 0;) {
        starts[i].room = ++room;
        if (starts[i].winner)
            room = 0;
    }
}

/*
 * Finds which of the records that share counters the linker kept.
 *
 * It is usually the first, but not under LTO. However, a linker lays out records and counters in
 * the same order. So a walk through the records can tell where each one's own counters would be,
 * and the winner is the record for which that is where the shared counters are.
 *
 * A score ranks them. Most important is that a record's counters fit in the room, then that they
 * are in its own place, and then that they fill the room exactly. A tie goes to the first.
 */
static void find_winners(struct pk_raw_layout *layout, struct start *starts)
{
    uint32_t timestamp = pk_raw_timestamp_ncounters(&layout->model);
    size_t ncounters = layout->model.counters.count;
    uint64_t next = 0;            /* where the next record's own counters would be */
    uint64_t placed = UINT64_MAX; /* the last record's start, if that was its own place */
    for (size_t i = 0; i < layout->nfunctions; i++) {
        struct pk_raw_function *function = &layout->functions[i];
        uint32_t first = function->first_counter - timestamp;
        uint64_t count = (uint64_t)function->ncounts + timestamp;
        struct start *start = &starts[first];
        /* The counters of a loser just before it may be gone. */
        bool is_in_place = first == next || first == placed;
        placed = is_in_place ? first : UINT64_MAX;
        if (!start->is_shared || first == next)
            next = first + count;
        else if (next < ncounters && !starts[next].winner)
            next += count; /* past a loser's counters, which the linker left in */

        uint8_t score =
            (uint8_t)((count <= start->room) * 4 + is_in_place * 2 + (count == start->room));
        struct pk_raw_function *winner = &layout->functions[start->winner - 1];
        if (winner == function) {
            start->score = score;
        } else if (winner->name == function->name && score > start->score) {
            demote(layout, winner, function);
            start->winner = (uint32_t)i + 1;
            start->score = score;
        } else if (winner->name == function->name) {
            demote(layout, function, winner);
        }
    }
}

/* Marks count items as claimed. False if they pass the end of the section. */
static bool mark(bool *is_claimed, size_t nitems, uint32_t first, uint32_t count)
{
    if (count > nitems - first)
        return false;
    memset(is_claimed + first, true, count);
    return true;
}

static void mark_claims(const struct pk_raw_layout *layout, bool *counters, bool *bitmap,
                        struct pk_cursor *c, size_t records_at)
{
    const struct pk_raw_part *part = &layout->model;
    uint32_t timestamp = pk_raw_timestamp_ncounters(part);
    for (size_t i = 0; i < layout->nfunctions && !c->err; i++) {
        const struct pk_raw_function *function = &layout->functions[i];
        if (!pk_raw_has_counters(layout, function))
            continue;
        uint32_t first = function->first_counter - timestamp;
        uint32_t count = function->ncounts + timestamp;
        bool is_correlated = i >= part->records.count;
        size_t at = records_at + (is_correlated ? 0 : i * part->shape.nbytes);
        const char *source = is_correlated ? ", as the binary describes it" : PK_PERHAPS_MIXED;
        c->function = function->name;
        if (!mark(counters, part->counters.count, first, count))
            pk_cursor_malformed(c, at,
                                "number of counters %" PRIu32
                                " is greater than the maximum number of counters %zu%s",
                                count, part->counters.count - first, source);
        else if (!mark(bitmap, part->bitmap.count, function->first_bitmap_byte,
                       function->bitmap_nbytes))
            pk_cursor_malformed(c, at,
                                "number of bitmap bytes %" PRIu32
                                " is greater than the maximum number of bitmap bytes %zu%s",
                                function->bitmap_nbytes,
                                part->bitmap.count - function->first_bitmap_byte, source);
    }
    c->function = NULL;
}

static bool list_unclaimed(const bool *is_claimed, size_t nitems, uint32_t shortest,
                           pk_counter_span_list *spans)
{
    for (struct pk_counter_span span = {0}; span.end < nitems; span.start = span.end) {
        while (span.end < nitems && is_claimed[span.end] == is_claimed[span.start])
            span.end++;
        if (!is_claimed[span.start] && span.end - span.start >= shortest &&
            !PK_VEC_PUSH(spans, span))
            return false;
    }
    return true;
}

void pk_raw_settle_claims(struct pk_raw_layout *layout, struct pk_cursor *c, size_t records_at)
{
    layout->nzero_counters = layout->nzero_bitmap_bytes = 0;
    layout->unclaimed_counters.count = layout->unclaimed_bitmap.count = 0;
    if (tiles_in_order(layout))
        return;
    const struct pk_raw_part *part = &layout->model;
    struct start *starts = calloc(part->counters.count + 1, sizeof *starts);
    bool *counters = calloc(part->counters.count + part->bitmap.count + 1, sizeof *counters);
    if (pk_cursor_allocated(c, starts && counters) && starts && counters) {
        bool *bitmap = counters + part->counters.count;
        find_starts(layout, starts);
        find_winners(layout, starts);
        mark_claims(layout, counters, bitmap, c, records_at);
        /* Single bytes are padded to align timestamps, with what looks like bytes that ran. */
        uint32_t shortest = PK_MAX(pk_raw_timestamp_ncounters(part), 1);
        pk_cursor_allocated(
            c,
            list_unclaimed(counters, part->counters.count, shortest, &layout->unclaimed_counters) &&
                list_unclaimed(bitmap, part->bitmap.count, 1, &layout->unclaimed_bitmap));
    }
    free(starts);
    free(counters);
}
