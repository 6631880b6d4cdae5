/* events.h - the events of a perf.data file, whose attributes say what each record holds. */
#ifndef PK_GEN_PERF_EVENTS_H
#define PK_GEN_PERF_EVENTS_H

#include "base/cursor.h"
#include "gen/count/counter.h"

#define PK_SAY_BAD_DATA "Invalid perf data"

struct pk_event {
    uint32_t type;
    uint64_t config, sample_fields, read_fields, branch_filter;
    bool stamps_all; /* records other than samples end with some of their fields */
    bool is_counted;
};

/* A zeroed struct is empty. */
struct pk_events {
    PK_VEC(struct pk_event *) all;
    struct pk_map by_id;
    struct pk_arena arena;
};

/* Reads the attributes at the cursor, and leaves it after them. */
struct pk_event *pk_add_event(struct pk_events *events, struct pk_cursor *c);
void pk_add_event_ids(struct pk_events *events, struct pk_event *event, struct pk_cursor *c,
                      uint64_t nbytes);
void pk_events_free(struct pk_events *events);

/*
 * Counts of different events do not add up, so only the best kind is counted: those with branch
 * records or, failing that, those like the first that follows time or work. Returns what their
 * samples hold.
 */
enum pk_sample_content pk_choose_events(struct pk_events *events);

/* Each of these takes a cursor on the body of a record. There must be an event. */
const struct pk_event *pk_event_of_sample(const struct pk_events *events, struct pk_cursor c);

/* False if records have none. */
bool pk_time_of_record(const struct pk_events *events, struct pk_cursor c, uint64_t *time);

struct pk_sample_origin {
    uint32_t pid;
    uint64_t time;
};

/* Leaves alone what the sample does not say of its origin. */
void pk_parse_sample(const struct pk_event *event, struct pk_cursor *c,
                     struct pk_perf_sample *sample, struct pk_sample_origin *origin);

#endif
