#include "gen/perf/recording.h"

#include "gen/count/partial.h"
#include "gen/perf/data.h"
#include "gen/perf/magic.h"
#include "gen/perf/script.h"

struct pk_error *pk_read_more(struct pk_recording *recording, pk_bytes *bytes, size_t nbytes,
                              bool *is_at_end)
{
    if (!PK_VEC_RESERVE(bytes, nbytes + 1))
        return pk_error_nomem();
    size_t got;
    struct pk_error *err =
        pk_stream_read(&recording->stream, bytes->items + bytes->count, nbytes, &got);
    bytes->count += got;
    *is_at_end = got < nbytes;
    return err;
}

struct pk_error *pk_recording_open(struct pk_recording *recording,
                                   const struct pk_recording_request *request)
{
    *recording =
        (struct pk_recording){.request = *request, .stream = pk_stream_of(request->path, NULL, 0)};
    const char *path = request->path;
    struct pk_error *err = NULL;
    if (request->held) {
        recording->stream = pk_stream_of(path, request->held->data, request->held->size);
    } else {
        err = pk_find_header_file(&path, &recording->arena);
        if (!err)
            err = pk_stream_open(&recording->stream, path);
    }
    bool is_short;
    if (!err)
        err = pk_read_more(recording, &recording->unread, PK_PERF_MAGIC_NBYTES, &is_short);
    if (err)
        return err;
    if (!is_short &&
        memcmp(recording->unread.items, PK_PARTIAL_MAGIC, strlen(PK_PARTIAL_MAGIC)) == 0)
        return NULL;
    if (pk_starts_perf_data(recording->unread.items, recording->unread.count))
        recording->data = calloc(1, sizeof *recording->data);
    else
        recording->script = calloc(1, sizeof *recording->script);
    return recording->data || recording->script ? NULL : pk_error_nomem();
}

void pk_recording_close(struct pk_recording *recording)
{
    if (recording->data)
        pk_perf_data_free(recording->data);
    free(recording->data);
    free(recording->script);
    free(recording->unread.items);
    pk_stream_close(&recording->stream);
    pk_arena_free(&recording->arena);
}

struct pk_error *pk_prescan_recording(struct pk_recording_request request, unsigned pass)
{
    request.pass = pass;
    request.listener = NULL; /* the pass over the samples meets the same faults */
    struct pk_recording recording;
    struct pk_error *err = pk_recording_open(&recording, &request);
    if (!err && recording.data)
        err = pk_read_data_block(&recording, &(struct pk_block){0});
    pk_recording_close(&recording);
    return err;
}
