#include "gen/perf/magic.h"

#include "io/stream.h"

bool pk_is_perf_data(const char *path)
{
    struct pk_stream stream;
    char magic[PK_PERF_MAGIC_NBYTES];
    size_t got = 0;
    struct pk_error *err = pk_stream_open(&stream, path);
    if (!err) {
        err = pk_stream_read(&stream, magic, sizeof magic, &got);
        pk_stream_close(&stream);
    }
    pk_error_free(err);
    return pk_starts_perf_data(magic, got);
}
