#include "gen/perf/data.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <zstd.h>

/* The records that perf adds to the kernel's. */
enum {
    RECORD_EVENT = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_ROUND = 68,
    RECORD_TRACE = 71,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED_AND_PADDED = 83,
};

enum {
    HEADER_NBYTES = 8,
    MAPPING_HAS_BUILD_ID = 1 << 14,
    /* In blocks. A file with no rounds in its first few is taken to be in order. */
    MAX_WAITING = 1024,
    MAX_WAITING_FOR_A_ROUND = 32,
};

struct pk_waiting_block {
    pk_bytes bytes;
    uint64_t round; /* of its last sample */
    struct pk_waiting_block *next;
};

/* In a block, this comes before the body of each sample. */
struct sample_label {
    const struct pk_event *event;
    uint64_t offset, number;
    size_t nbytes;
};

static size_t size_of_record(const char *record)
{
    return pk_load16(record + 6, false);
}

/* NULL if memory runs out. */
static struct pk_waiting_block *block_with_room(struct pk_perf_data *data, size_t nbytes)
{
    if (data->last && data->last->bytes.count + nbytes <= PK_BLOCK_NBYTES)
        return data->last;
    struct pk_waiting_block *added = calloc(1, sizeof *added);
    if (!added || !PK_VEC_RESERVE(&added->bytes, PK_BLOCK_NBYTES)) {
        free(added);
        return NULL;
    }
    *(data->last ? &data->last->next : &data->first) = added;
    data->nwaiting++;
    return data->last = added;
}

static void queue_sample(struct pk_recording *recording, struct pk_cursor *c)
{
    struct pk_perf_data *data = recording->state;
    if (!recording->content && !(recording->content = pk_choose_events(&data->events)))
        pk_cursor_malformed(c, 0, "its samples have no addresses");
    struct sample_label label = {pk_event_of_sample(&data->events, *c), data->offset + c->pos,
                                 data->nrecords, c->end - c->pos};
    struct pk_waiting_block *block = block_with_room(data, sizeof label + label.nbytes);
    if (block)
        block->round = data->nrounds;
    pk_cursor_allocated(
        c, block && PK_VEC_APPEND(&block->bytes, (const char *)&label, sizeof label) &&
               PK_VEC_APPEND(&block->bytes, (const char *)c->file->data + c->pos, label.nbytes));
}

static void read_mapping(struct pk_recording *recording, struct pk_cursor *c, uint32_t type,
                         uint16_t flags, uint64_t time)
{
    const char *field = "a mapping";
    struct pk_mapping mapping = {(uint32_t)pk_cursor_u64(c, field), time};
    mapping.start = pk_cursor_u64(c, field);
    mapping.nbytes = pk_cursor_u64(c, field);
    mapping.offset = pk_cursor_u64(c, field);
    mapping.is_executable = !(flags & PERF_RECORD_MISC_MMAP_DATA);
    if (type == PERF_RECORD_MMAP2) {
        const uint8_t *identity = pk_cursor_take(c, 1, 24, field);
        if (identity && flags & MAPPING_HAS_BUILD_ID)
            mapping.build_id = (struct pk_text){(const char *)identity + 4, PK_MIN(*identity, 20U)};
        mapping.is_executable = pk_cursor_u64(c, field) & PROT_EXEC;
    }
    mapping.path = pk_text_of(pk_cursor_string(c, "a mapping's path"));
    if (!c->err)
        c->err = pk_note_mapping(&recording->mappings, &mapping,
                                 (struct pk_place){c->file->path, "offset", c->file->origin});
}

/* A new thread shows as a fork within one process. */
static void read_process_change(struct pk_recording *recording, struct pk_cursor *c,
                                enum pk_change_kind kind, uint64_t time)
{
    struct pk_change change = {kind, pk_cursor_u32(c, "a process id"), .time = time};
    change.parent = pk_cursor_u32(c, "a process id");
    if (kind == PK_EXECUTED || change.parent != change.pid)
        pk_cursor_allocated(c, PK_VEC_PUSH(&recording->mappings.changes, change));
}

static void read_kernel_record(struct pk_recording *recording, struct pk_cursor *c, uint32_t type,
                               uint16_t flags)
{
    struct pk_perf_data *data = recording->state;
    if (!data->events.all.count) {
        pk_cursor_malformed(c, 0, "a record comes before any event is described");
        return;
    }
    if (type == PERF_RECORD_SAMPLE) {
        queue_sample(recording, c);
        return;
    }
    uint64_t time = data->nrecords;
    pk_time_of_record(&data->events, *c, &time);
    if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2)
        read_mapping(recording, c, type, flags, time);
    else if (type == PERF_RECORD_FORK)
        read_process_change(recording, c, PK_FORKED, time);
    else if (type == PERF_RECORD_COMM && flags & PERF_RECORD_MISC_COMM_EXEC)
        read_process_change(recording, c, PK_EXECUTED, time);
    else if (type == PERF_RECORD_LOST && pk_cursor_take(c, 1, sizeof(uint64_t), "an id"))
        data->nlost = pk_saturating_sum(data->nlost, pk_cursor_u64(c, "a number of losses"));
}

static void read_record(struct pk_recording *recording, struct pk_cursor *c, uint32_t type,
                        uint16_t flags)
{
    struct pk_perf_data *data = recording->state;
    data->nrecords++;
    if (type < RECORD_EVENT) {
        read_kernel_record(recording, c, type, flags);
    } else if (type == RECORD_EVENT) {
        struct pk_event *event = pk_add_event(&data->events, c);
        pk_add_event_ids(&data->events, event, c, c->end - c->pos);
    } else if (type == RECORD_BUILD_ID) {
        c->pos = 0;
        pk_read_build_id(recording, c);
    } else if (type == RECORD_ROUND) {
        data->nrounds++;
    }
}

/* Reads the header of a record that is all there, and stands at its body. */
static struct pk_cursor open_record(const struct pk_recording *recording, struct pk_file *window,
                                    const char *record, uint32_t *type, uint16_t *flags)
{
    size_t nbytes = size_of_record(record);
    struct pk_cursor c = pk_data_cursor(window, recording, record, PK_MAX(nbytes, HEADER_NBYTES),
                                        ((const struct pk_perf_data *)recording->state)->offset);
    *type = pk_load32(record, false);
    *flags = pk_load16(record + 4, false);
    c.pos = HEADER_NBYTES;
    if (nbytes < HEADER_NBYTES)
        pk_cursor_malformed(&c, 0, "a record of type %" PRIu32 " has the impossible size %zu",
                            *type, nbytes);
    return c;
}

static struct pk_error *read_plain_records(struct pk_recording *recording, pk_bytes *plain)
{
    struct pk_error *err = NULL;
    size_t pos = 0;
    for (; !err && plain->count - pos >= HEADER_NBYTES &&
           size_of_record(plain->items + pos) <= plain->count - pos;
         pos += size_of_record(plain->items + pos)) {
        struct pk_file window;
        uint32_t type;
        uint16_t flags;
        struct pk_cursor c = open_record(recording, &window, plain->items + pos, &type, &flags);
        if (!c.err)
            read_record(recording, &c, type, flags);
        err = c.err;
    }
    memmove(plain->items, plain->items + pos, plain->count - pos);
    plain->count -= pos;
    return err;
}

/* The compressed records are pieces of one zstd stream, and the records within span them. */
static void decompress(struct pk_recording *recording, struct pk_cursor *c, uint64_t nbytes)
{
    struct pk_perf_data *data = recording->state;
    ZSTD_inBuffer in = {pk_cursor_take(c, nbytes, 1, "compressed records"), (size_t)nbytes};
    if (!data->decompressor)
        data->decompressor = ZSTD_createDCtx();
    for (bool is_full = true; is_full || in.pos < in.size;) {
        if (!pk_cursor_allocated(c, data->decompressor &&
                                        PK_VEC_RESERVE(&data->plain, PK_BLOCK_NBYTES)))
            return;
        ZSTD_outBuffer out = {data->plain.items + data->plain.count, PK_BLOCK_NBYTES};
        size_t result = ZSTD_decompressStream(data->decompressor, &out, &in);
        data->plain.count += out.pos;
        is_full = out.pos == out.size;
        if (ZSTD_isError(result))
            pk_cursor_malformed(c, 0, "compressed records are damaged: %s",
                                ZSTD_getErrorName(result));
        else
            c->err = read_plain_records(recording, &data->plain);
        if (c->err)
            return;
    }
}

/* Makes the unread bytes hold so many more, and returns false if the file ends first. */
static bool have(struct pk_recording *recording, size_t nbytes, struct pk_error **err)
{
    struct pk_perf_data *data = recording->state;
    pk_bytes *unread = &recording->unread;
    if (unread->count - data->ntaken >= nbytes)
        return true;
    memmove(unread->items, unread->items + data->ntaken, unread->count - data->ntaken);
    unread->count -= data->ntaken;
    data->ntaken = 0;
    bool is_at_end;
    *err = pk_read_more(recording, unread, PK_BLOCK_NBYTES, &is_at_end);
    return !*err && unread->count >= nbytes;
}

static struct pk_error *truncated(const struct pk_recording *recording)
{
    return pk_errorf(PK_ERR_TRUNCATED,
                     "%s: " PK_SAY_BAD_DATA ": the file is truncated within its records; was perf "
                     "killed, or the disk full? (offset %" PRIu64 ")",
                     recording->stream.path, ((struct pk_perf_data *)recording->state)->offset);
}

static struct pk_error *skip(struct pk_recording *recording, uint64_t nbytes)
{
    struct pk_perf_data *data = recording->state;
    struct pk_error *err = NULL;
    while (nbytes) {
        size_t step = (size_t)PK_MIN(nbytes, UINT16_MAX);
        if (!have(recording, step, &err))
            return err ? err : truncated(recording);
        data->ntaken += step;
        data->offset += step;
        nbytes -= step;
    }
    return NULL;
}

static struct pk_error *end_records(struct pk_recording *recording, bool is_whole)
{
    struct pk_perf_data *data = recording->state;
    data->is_at_end = true;
    if (data->nlost)
        pk_notef(recording->listener, PK_NOTE_WARNING,
                 "%s: perf lost %" PRIu64 " records as it ran; give it a larger buffer, with -m",
                 recording->stream.path, data->nlost);
    return is_whole && !data->plain.count ? NULL : truncated(recording);
}

static struct pk_error *read_next_record(struct pk_recording *recording)
{
    struct pk_perf_data *data = recording->state;
    struct pk_error *err = NULL;
    if (data->offset >= data->end)
        return end_records(recording, data->offset == data->end);
    if (!have(recording, HEADER_NBYTES, &err) ||
        !have(recording, size_of_record(recording->unread.items + data->ntaken), &err))
        return err ? err
                   : end_records(recording, data->end == PK_NO_END && !recording->unread.count);
    struct pk_file window;
    uint32_t type;
    uint16_t flags;
    struct pk_cursor c =
        open_record(recording, &window, recording->unread.items + data->ntaken, &type, &flags);
    size_t nbytes = c.end;
    uint64_t nfollowing = 0; /* bytes that belong to it, but that its size leaves out */
    if (c.err)
        return c.err;
    if (type == RECORD_COMPRESSED)
        decompress(recording, &c, c.end - c.pos);
    else if (type == RECORD_COMPRESSED_AND_PADDED)
        decompress(recording, &c, pk_cursor_u64(&c, "the size of compressed records"));
    else if (type == RECORD_TRACING_DATA)
        nfollowing = pk_cursor_u32(&c, "the size of tracing data");
    else if (type == RECORD_TRACE)
        nfollowing = pk_cursor_u64(&c, "the size of a trace");
    else
        read_record(recording, &c, type, flags);
    return c.err ? c.err : skip(recording, pk_saturating_sum(nbytes, nfollowing));
}

static bool has_block_ready(const struct pk_perf_data *data)
{
    if (data->is_at_end || data->nwaiting < 2)
        return data->is_at_end;
    return data->nrounds >= data->first->round + 2 ||
           !(data->events.all.items[0]->sample_fields & PERF_SAMPLE_TIME) ||
           data->nwaiting > (data->nrounds ? MAX_WAITING : MAX_WAITING_FOR_A_ROUND);
}

static void take_first(struct pk_perf_data *data, pk_bytes *bytes)
{
    struct pk_waiting_block *first = data->first;
    free(bytes->items);
    *bytes = first->bytes;
    data->first = first->next;
    data->last = data->first ? data->last : NULL;
    data->nwaiting--;
    free(first);
}

static struct pk_error *read_block(struct pk_recording *recording, struct pk_block *block)
{
    struct pk_perf_data *data = recording->state;
    struct pk_error *err = data->is_begun ? NULL : pk_read_data_header(recording);
    data->is_begun = true;
    while (!err && !has_block_ready(data))
        err = read_next_record(recording);
    if (!err && data->first)
        take_first(data, &block->bytes);
    return err;
}

static struct pk_error *count_block(const struct pk_recording *recording,
                                    struct pk_sample_reader_thread *thread)
{
    const pk_bytes *bytes = &thread->block.bytes;
    uint64_t only_pid = recording->mappings.only_pid;
    bool is_kernel = recording->mappings.binary->options.is_kernel;
    struct sample_label label;
    for (size_t pos = 0; pos < bytes->count; pos += label.nbytes) {
        memcpy(&label, bytes->items + pos, sizeof label);
        pos += sizeof label;
        if (!label.event->is_counted) {
            pk_count_fate(thread->counter, PK_OTHER_EVENT, 1);
            continue;
        }
        struct pk_file window;
        struct pk_cursor c =
            pk_data_cursor(&window, recording, bytes->items + pos, label.nbytes, label.offset);
        const struct pk_change *first = thread->placements.first;
        struct pk_sample_origin origin = {first ? first->pid : 0, label.number};
        pk_parse_sample(label.event, &c, &thread->sample, &origin);
        if (c.err)
            return c.err;
        const struct pk_change *placement = pk_placement_in(
            &thread->placements, is_kernel ? PK_KERNEL_PID : origin.pid, origin.time);
        if (placement && (only_pid == PK_EVERY_PROCESS || only_pid == origin.pid))
            pk_count_sample(thread->counter, &thread->sample, recording->content, placement->bias);
        else
            pk_count_fate(thread->counter, PK_OTHER_PROCESS, 1);
    }
    return NULL;
}

static void free_state(void *state)
{
    struct pk_perf_data *data = state;
    pk_bytes bytes = {0};
    while (data->first)
        take_first(data, &bytes);
    free(bytes.items);
    free(data->plain.items);
    ZSTD_freeDCtx(data->decompressor);
    pk_events_free(&data->events);
}

const struct pk_recording_format pk_perf_data_format = {sizeof(struct pk_perf_data), read_block,
                                                        count_block, free_state};
