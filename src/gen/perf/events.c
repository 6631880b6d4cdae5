#include "gen/perf/events.h"

#include <linux/perf_event.h>

enum {
    STAMPS_ALL_BIT = 18,
    BRANCH_FILTER_OFFSET = 72,
    READ_LOST = 1 << 4, /* these two are newer than some systems' headers */
    BRANCH_INDEX = 1 << 17,
    BRANCH_NBYTES = 24,
};

struct pk_event *pk_add_event(struct pk_events *events, struct pk_cursor *c)
{
    const char *field = "an event's attributes";
    size_t start = c->pos;
    struct pk_event event = {pk_cursor_u32(c, field)};
    uint32_t nbytes = pk_cursor_u32(c, field);
    size_t outer_end = pk_cursor_enter(c, PK_MAX(nbytes, PERF_ATTR_SIZE_VER0) - 8, field);
    event.config = pk_cursor_u64(c, field);
    pk_cursor_u64(c, field); /* the period */
    event.sample_fields = pk_cursor_u64(c, field);
    event.read_fields = pk_cursor_u64(c, field);
    event.stamps_all = pk_cursor_u64(c, field) >> STAMPS_ALL_BIT & 1;
    if (!c->err && nbytes >= PERF_ATTR_SIZE_VER2) {
        c->pos = start + BRANCH_FILTER_OFFSET;
        event.branch_filter = pk_cursor_u64(c, field);
    }
    pk_cursor_leave(c, outer_end);
    struct pk_event *kept = pk_arena_copy(&events->arena, &event, 1, sizeof event);
    return pk_cursor_allocated(c, kept && PK_VEC_PUSH(&events->all, kept)) ? kept : NULL;
}

void pk_add_event_ids(struct pk_events *events, struct pk_event *event, struct pk_cursor *c,
                      uint64_t nbytes)
{
    for (uint64_t i = 0; i < nbytes / sizeof(uint64_t) && !c->err; i++)
        pk_cursor_allocated(c,
                            pk_map_add(&events->by_id, pk_cursor_u64(c, "an event's id"), event));
}

void pk_events_free(struct pk_events *events)
{
    free((void *)events->all.items);
    pk_map_free(&events->by_id);
    pk_arena_free(&events->arena);
}

/* Between records of only some branches, code did not run straight. */
static enum pk_sample_content content_of(const struct pk_event *event)
{
    if (event->type == PERF_TYPE_SOFTWARE && event->config == PERF_COUNT_SW_DUMMY)
        return PK_CONTENT_UNKNOWN;
    if (event->sample_fields & PERF_SAMPLE_BRANCH_STACK &&
        (event->branch_filter & (PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_CALL_STACK)) ==
            PERF_SAMPLE_BRANCH_ANY)
        return event->sample_fields & PERF_SAMPLE_CALLCHAIN ? PK_CONTENT_STACKS
                                                            : PK_CONTENT_BRANCHES;
    return event->sample_fields & PERF_SAMPLE_IP ? PK_CONTENT_ADDRESSES : PK_CONTENT_UNKNOWN;
}

/* Faults, misses and tracepoints say little of how often code runs. Raw events may be anything. */
static bool is_incidental(const struct pk_event *event)
{
    uint32_t config = (uint32_t)event->config;
    if (event->type == PERF_TYPE_SOFTWARE)
        return config != PERF_COUNT_SW_CPU_CLOCK && config != PERF_COUNT_SW_TASK_CLOCK;
    if (event->type == PERF_TYPE_HARDWARE)
        return config == PERF_COUNT_HW_CACHE_REFERENCES || config == PERF_COUNT_HW_CACHE_MISSES ||
               config == PERF_COUNT_HW_BRANCH_MISSES;
    return event->type == PERF_TYPE_TRACEPOINT || event->type == PERF_TYPE_HW_CACHE ||
           event->type == PERF_TYPE_BREAKPOINT;
}

static unsigned merit_of(const struct pk_event *event)
{
    return 2 * content_of(event) + !is_incidental(event);
}

enum pk_sample_content pk_choose_events(struct pk_events *events)
{
    const struct pk_event *best = events->all.items[0];
    for (size_t i = 0; i < events->all.count; i++)
        if (merit_of(events->all.items[i]) > merit_of(best))
            best = events->all.items[i];
    enum pk_sample_content content = content_of(best);
    for (size_t i = 0; content && i < events->all.count; i++) {
        struct pk_event *event = events->all.items[i];
        /* The high half of config tells apart the kinds of core in one processor. */
        bool is_alike = event->type == best->type && (uint32_t)(event->config ^ best->config) == 0;
        event->is_counted =
            content_of(event) == content && (content != PK_CONTENT_ADDRESSES || is_alike);
    }
    return content;
}

static size_t size_of_fields(const struct pk_event *event, uint64_t fields)
{
    return sizeof(uint64_t) * (size_t)__builtin_popcountll(event->sample_fields & fields);
}

/* perf sees to it that all events have their id in one place. Its own records have the id 0. */
static const struct pk_event *event_at(const struct pk_events *events, struct pk_cursor c,
                                       size_t offset)
{
    const struct pk_event *first = events->all.items[0];
    if (events->all.count == 1 ||
        !(first->sample_fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) ||
        offset >= c.end - c.pos || c.end - c.pos - offset < sizeof(uint64_t))
        return first;
    const struct pk_event *event =
        pk_map_get(&events->by_id, pk_load_le64(c.file->data + c.pos + offset));
    return event ? event : first;
}

const struct pk_event *pk_event_of_sample(const struct pk_events *events, struct pk_cursor c)
{
    const struct pk_event *first = events->all.items[0];
    return event_at(events, c,
                    first->sample_fields & PERF_SAMPLE_IDENTIFIER
                        ? 0
                        : size_of_fields(first, PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                    PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
}

bool pk_time_of_record(const struct pk_events *events, struct pk_cursor c, uint64_t *time)
{
    const uint64_t from_id = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    const struct pk_event *event = events->all.items[0];
    size_t nbytes = c.end - c.pos;
    if (!(event->sample_fields & PERF_SAMPLE_TIME))
        return false;
    *time = 0; /* so that what has no time holds from the start */
    if (!event->stamps_all)
        return true;
    event = event_at(events, c,
                     nbytes - (event->sample_fields & PERF_SAMPLE_IDENTIFIER
                                   ? sizeof(uint64_t)
                                   : size_of_fields(event, from_id)));
    size_t from_end = size_of_fields(event, PERF_SAMPLE_TIME | from_id | PERF_SAMPLE_IDENTIFIER);
    if (event->sample_fields & PERF_SAMPLE_TIME && from_end <= nbytes)
        *time = pk_load_le64(c.file->data + c.end - from_end);
    return true;
}

static void skip_counter_values(const struct pk_event *event, struct pk_cursor *c)
{
    const char *field = "a sample's counter values";
    uint64_t format = event->read_fields;
    uint64_t count = format & PERF_FORMAT_GROUP ? pk_cursor_u64(c, field) : 1;
    uint64_t times = format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    size_t nwords = 1 + (size_t)__builtin_popcountll(format & (PERF_FORMAT_ID | READ_LOST));
    pk_cursor_take(c, (uint64_t)__builtin_popcountll(times), sizeof(uint64_t), field);
    pk_cursor_take(c, count, nwords * sizeof(uint64_t), field);
}

/* A record has 64 KiB at most, which cannot hold more frames or branches than a sample can. */
_Static_assert(PK_MAX_FRAMES * sizeof(uint64_t) > UINT16_MAX, "frames fit");
_Static_assert(PK_MAX_BRANCHES *BRANCH_NBYTES > UINT16_MAX, "branches fit");

static void parse_frames(struct pk_cursor *c, struct pk_perf_sample *sample)
{
    uint64_t count = pk_cursor_u64(c, "a call stack");
    const uint8_t *frames = pk_cursor_take(c, count, sizeof(uint64_t), "a call stack");
    size_t nframes = 0;
    for (size_t i = 0; frames && i < count; i++) {
        uint64_t address = pk_load_le64(frames + i * sizeof(uint64_t));
        if (address < (uint64_t)PERF_CONTEXT_MAX) /* the others say whose frames follow */
            sample->frames[nframes++] = address;
    }
    sample->nframes = PK_MAX(sample->nframes, nframes);
}

static void parse_branches(const struct pk_event *event, struct pk_cursor *c,
                           struct pk_perf_sample *sample)
{
    const char *field = "the branch records";
    uint64_t count = pk_cursor_u64(c, field);
    pk_cursor_take(c, (event->branch_filter & BRANCH_INDEX) != 0, sizeof(uint64_t), field);
    const uint8_t *records = pk_cursor_take(c, count, BRANCH_NBYTES, field);
    sample->nbranches = records ? (size_t)count : 0;
    for (size_t i = 0; records && i < count; i++) {
        sample->branches[2 * i] = pk_load_le64(records + i * BRANCH_NBYTES);
        sample->branches[2 * i + 1] = pk_load_le64(records + i * BRANCH_NBYTES + sizeof(uint64_t));
    }
}

void pk_parse_sample(const struct pk_event *event, struct pk_cursor *c,
                     struct pk_perf_sample *sample, struct pk_sample_origin *origin)
{
    const char *field = "a sample";
    uint64_t fields = event->sample_fields;
    sample->repeat = 1;
    sample->nframes = sample->nbranches = 0;
    pk_cursor_take(c, size_of_fields(event, PERF_SAMPLE_IDENTIFIER), 1, field);
    if (fields & PERF_SAMPLE_IP)
        sample->frames[sample->nframes++] = pk_cursor_u64(c, field);
    if (fields & PERF_SAMPLE_TID)
        origin->pid = (uint32_t)pk_cursor_u64(c, field);
    if (fields & PERF_SAMPLE_TIME)
        origin->time = pk_cursor_u64(c, field);
    if (content_of(event) == PK_CONTENT_ADDRESSES)
        return;
    pk_cursor_take(c,
                   size_of_fields(event, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                             PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD),
                   1, field);
    if (fields & PERF_SAMPLE_READ)
        skip_counter_values(event, c);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        parse_frames(c, sample);
    if (fields & PERF_SAMPLE_RAW)
        pk_cursor_take(c, pk_cursor_u32(c, field), 1, "a sample's raw data");
    parse_branches(event, c, sample);
}
