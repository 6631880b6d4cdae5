#include "io/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PACKED_NBYTES = 64 << 10 };

/* offset is NULL to read on. */
static struct pk_error *fill(const struct pk_stream *stream, const uint64_t *offset, char *buffer,
                             size_t nbytes, size_t *got)
{
    for (*got = 0; *got < nbytes && stream->fd >= 0;) {
        ssize_t more =
            offset ? pread(stream->fd, buffer + *got, nbytes - *got, (off_t)(*offset + *got))
                   : read(stream->fd, buffer + *got, nbytes - *got);
        if (more == 0)
            break;
        if (more < 0 && errno != EINTR)
            return pk_error_errno(stream->path, errno);
        *got += (size_t)PK_MAX(more, 0);
    }
    return NULL;
}

static struct pk_error *look_ahead(struct pk_stream *stream, size_t nbytes)
{
    stream->ahead.data = stream->buffer;
    return fill(stream, NULL, stream->buffer, nbytes, &stream->ahead.length);
}

struct pk_error *pk_stream_open(struct pk_stream *stream, const char *path)
{
    bool is_standard = strcmp(path, "-") == 0;
    *stream = (struct pk_stream){path, is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                   : open(path, O_RDONLY | O_CLOEXEC)};
    if (stream->fd < 0)
        return pk_error_errno(path, errno);
    struct stat status;
    if (fstat(stream->fd, &status) == 0 && S_ISREG(status.st_mode) &&
        lseek(stream->fd, 0, SEEK_CUR) == 0)
        stream->nbytes = (uint64_t)status.st_size;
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
    if (stream->fd >= 0)
        close(stream->fd);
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
