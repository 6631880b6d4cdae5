/* data.c - finding the records of perf.data, in each of its files and within compressed ones. */
#include "gen/perf/data.h"

#include <zstd.h>

/* The records that hold, or are followed by, other data. */
enum {
    RECORD_TRACING_DATA = 66,
    RECORD_TRACE = 71,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED_AND_PADDED = 83,
};

static size_t size_of_record(const char *record)
{
    return pk_load16(record + 6, false);
}

/* For a record that is all there. The cursor stands at its body. */
static struct pk_cursor open_record(const struct pk_recording *recording, struct pk_file *window,
                                    const char *record)
{
    size_t nbytes = size_of_record(record);
    struct pk_cursor c =
        pk_data_cursor(window, recording->stream.path, record,
                       PK_MAX(nbytes, PK_RECORD_HEADER_NBYTES), recording->data->offset);
    c.pos = PK_RECORD_HEADER_NBYTES;
    if (nbytes < PK_RECORD_HEADER_NBYTES)
        pk_cursor_malformed(&c, 0, "a record of type %" PRIu32 " has the impossible size %zu",
                            pk_record_type(&c), nbytes);
    return c;
}

/* Reads the whole records among decompressed bytes, and keeps the start of the next. */
static struct pk_error *read_plain_records(struct pk_recording *recording, pk_bytes *plain)
{
    struct pk_error *err = NULL;
    size_t pos = 0;
    for (; !err && plain->count - pos >= PK_RECORD_HEADER_NBYTES &&
           size_of_record(plain->items + pos) <= plain->count - pos;
         pos += size_of_record(plain->items + pos)) {
        struct pk_file window;
        struct pk_cursor c = open_record(recording, &window, plain->items + pos);
        if (!c.err)
            pk_read_record(recording, &c);
        err = c.err;
    }
    memmove(plain->items, plain->items + pos, plain->count - pos);
    plain->count -= pos;
    return err;
}

/* The compressed records are pieces of one zstd stream, and the records within span them. */
static void decompress(struct pk_recording *recording, struct pk_cursor *c, uint64_t nbytes)
{
    struct pk_perf_data *data = recording->data;
    ZSTD_inBuffer in = {pk_cursor_take(c, nbytes, 1, "compressed records"), (size_t)nbytes};
    data->is_compressed = true;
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
            pk_cursor_malformed(c, 0,
                                "compressed records are damaged: %s; if perf inject joined a "
                                "directory, give that itself",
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
    struct pk_perf_data *data = recording->data;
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
                     recording->stream.path, recording->data->offset);
}

static struct pk_error *open_next_part(struct pk_recording *recording)
{
    struct pk_perf_data *data = recording->data;
    data->offset = data->ntaken = data->plain.count = recording->unread.count = 0;
    data->end = PK_NO_END;
    ZSTD_freeDCtx(data->decompressor);
    data->decompressor = NULL;
    pk_stream_close(&recording->stream);
    data->queue.path = data->parts.items[data->nparts_opened++];
    return pk_stream_open(&recording->stream, data->queue.path);
}

/*
 * perf may end without flushing its compressor, so the last of the compressed records need not be
 * whole. The file's own records must be.
 */
static struct pk_error *end_file(struct pk_recording *recording, bool is_whole)
{
    struct pk_perf_data *data = recording->data;
    if (!is_whole && !data->is_unfinished)
        return truncated(recording);
    struct pk_error *err = pk_read_pending_features(recording);
    if (err)
        return err;
    if (data->nparts_opened < data->parts.count)
        return open_next_part(recording);
    data->is_at_end = true;
    if (data->nlost)
        pk_note_about(recording->request.listener, PK_NOTE_WARNING, PK_NO_CODE,
                      recording->request.path,
                      "perf lost %" PRIu64 " records as it ran; give it a larger buffer, with -m",
                      data->nlost);
    return pk_give_up_deferred_stacks(&data->deferred, &data->queue) ? NULL : pk_error_nomem();
}

static struct pk_error *skip(struct pk_recording *recording, uint64_t nbytes)
{
    struct pk_perf_data *data = recording->data;
    struct pk_error *err = NULL;
    while (nbytes) {
        size_t step = (size_t)PK_MIN(nbytes, UINT16_MAX);
        if (!have(recording, step, &err))
            return err ? err : end_file(recording, false);
        data->ntaken += step;
        data->offset += step;
        nbytes -= step;
    }
    return NULL;
}

struct pk_error *pk_read_next_record(struct pk_recording *recording)
{
    struct pk_perf_data *data = recording->data;
    struct pk_error *err = NULL;
    if (data->offset >= data->end)
        return end_file(recording, data->offset == data->end);
    if (!have(recording, PK_RECORD_HEADER_NBYTES, &err) ||
        !have(recording, size_of_record(recording->unread.items + data->ntaken), &err))
        return err ? err : end_file(recording, data->end == PK_NO_END && !recording->unread.count);
    struct pk_file window;
    struct pk_cursor c = open_record(recording, &window, recording->unread.items + data->ntaken);
    size_t nbytes = c.end;
    uint64_t nfollowing = 0; /* bytes that belong to it, but that its size leaves out */
    if (c.err)
        return c.err;
    uint32_t type = pk_record_type(&c);
    if (type == RECORD_COMPRESSED)
        decompress(recording, &c, c.end - c.pos);
    else if (type == RECORD_COMPRESSED_AND_PADDED)
        decompress(recording, &c, pk_cursor_u64(&c, "the size of compressed records"));
    else if (type == RECORD_TRACING_DATA)
        nfollowing = pk_cursor_u32(&c, "the size of tracing data");
    else if (type == RECORD_TRACE)
        nfollowing = pk_cursor_u64(&c, "the size of a trace");
    else
        pk_read_record(recording, &c);
    data->has_trace |= type == RECORD_TRACE;
    return c.err ? c.err : skip(recording, pk_saturating_sum(nbytes, nfollowing));
}
