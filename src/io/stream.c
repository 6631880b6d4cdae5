#include "io/stream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "os/descriptors.h"

enum { PACKED_NBYTES = 64 << 10 };

/* offset is NULL to read on. */
static struct pk_error *fill(const struct pk_stream *stream, const uint64_t *offset, char *buffer,
                             size_t nbytes, size_t *got)
{
    *got = 0;
    int errnum = stream->fd < 0 ? 0 : pk_read_fully(stream->fd, offset, buffer, nbytes, got);
    return errnum ? pk_error_errno(stream->path, errnum) : NULL;
}

static struct pk_error *look_ahead(struct pk_stream *stream, size_t nbytes)
{
    stream->ahead.data = stream->buffer;
    return fill(stream, NULL, stream->buffer, nbytes, &stream->ahead.length);
}

struct pk_error *pk_stream_open(struct pk_stream *stream, const char *path)
{
    *stream = (struct pk_stream){.path = path};
    int errnum = pk_open(path, PK_TO_READ, &stream->fd);
    if (errnum)
        return pk_error_errno(path, errnum);
    struct pk_status status;
    pk_status_of_open(stream->fd, &status);
    if (status.type == PK_REGULAR_FILE && pk_is_at_start(stream->fd))
        stream->nbytes = status.nbytes;
    stream->buffer = malloc(PACKED_NBYTES);
    struct pk_error *err =
        stream->buffer ? look_ahead(stream, PK_PACKED_MAGIC_NBYTES) : pk_error_nomem();
    if (!err && pk_is_packed((const uint8_t *)stream->buffer, stream->ahead.length)) {
        stream->nbytes = 0;
        stream->unpacker = pk_unpacker_new(path, (const uint8_t *)stream->buffer);
        err = stream->unpacker ? NULL : pk_error_nomem();
    }
    if (err)
        pk_stream_close(stream);
    return err;
}

void pk_stream_close(struct pk_stream *stream)
{
    pk_unpacker_free(stream->unpacker);
    free(stream->buffer);
    pk_close(stream->fd);
    *stream = pk_stream_of(stream->path, NULL, 0);
}

static struct pk_error *read_packed(struct pk_stream *stream, char *buffer, size_t nbytes,
                                    size_t *got)
{
    for (*got = 0;;) {
        struct pk_error *err =
            pk_unpack(stream->unpacker, &stream->ahead, buffer + *got, nbytes - *got, got);
        if (err || *got == nbytes || (err = look_ahead(stream, PACKED_NBYTES)))
            return err;
        if (!stream->ahead.length)
            return pk_unpack_end(stream->unpacker);
    }
}

static struct pk_error *read_plain(struct pk_stream *stream, char *buffer, size_t nbytes,
                                   size_t *got)
{
    size_t nahead = PK_MIN(stream->ahead.length, nbytes);
    memcpy(buffer, stream->ahead.data, nahead);
    stream->ahead = pk_text_from(stream->ahead, nahead);
    struct pk_error *err = fill(stream, NULL, buffer + nahead, nbytes - nahead, got);
    *got += nahead;
    return err;
}

struct pk_error *pk_stream_read(struct pk_stream *stream, void *buffer, size_t nbytes, size_t *got)
{
    struct pk_error *err =
        (stream->unpacker ? read_packed : read_plain)(stream, buffer, nbytes, got);
    stream->offset += *got;
    return err;
}

struct pk_error *pk_stream_verify(struct pk_stream *stream)
{
    char rest[4096];
    struct pk_error *err = NULL;
    for (size_t got = 1; stream->unpacker && got && !err;)
        err = pk_stream_read(stream, rest, sizeof rest, &got);
    return err;
}

struct pk_error *pk_stream_read_at(const struct pk_stream *stream, uint64_t offset, void *buffer,
                                   size_t nbytes, size_t *got)
{
    return fill(stream, &offset, buffer, nbytes, got);
}
