#include "base/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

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
    return NULL;
}

void pk_stream_close(struct pk_stream *stream)
{
    close(stream->fd);
}

/* offset is NULL to read on. */
static struct pk_error *fill(const struct pk_stream *stream, const uint64_t *offset, char *buffer,
                             size_t nbytes, size_t *got)
{
    for (*got = 0; *got < nbytes;) {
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

struct pk_error *pk_stream_read(struct pk_stream *stream, void *buffer, size_t nbytes, size_t *got)
{
    struct pk_error *err = fill(stream, NULL, buffer, nbytes, got);
    stream->offset += *got;
    return err;
}

struct pk_error *pk_stream_read_at(const struct pk_stream *stream, uint64_t offset, void *buffer,
                                   size_t nbytes, size_t *got)
{
    return fill(stream, &offset, buffer, nbytes, got);
}
