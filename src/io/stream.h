/* stream.h - reading a file or a pipe piece by piece, for inputs that may outgrow memory. */
#ifndef PK_IO_STREAM_H
#define PK_IO_STREAM_H

#include "io/unpack.h"

struct pk_stream {
    const char *path; /* borrowed */
    int fd;
    uint64_t offset;              /* of the next byte to read */
    uint64_t nbytes;              /* of a regular file; 0 for a pipe, or a compressed file */
    struct pk_unpacker *unpacker; /* or NULL */
    char *buffer;
    struct pk_text ahead; /* in the buffer: read, and not yet passed on */
};

/* "-" is standard input. What gzip or zstd has compressed is decompressed. */
struct pk_error *pk_stream_open(struct pk_stream *stream, const char *path);

/* Reads borrowed bytes, as if from a pipe. */
static inline struct pk_stream pk_stream_of(const char *path, const void *bytes, size_t nbytes)
{
    return (struct pk_stream){path, -1, .ahead = {nbytes ? bytes : "", nbytes}};
}

/* Closing it again, or after it failed to open, does nothing. */
void pk_stream_close(struct pk_stream *stream);

/* Reads less than it is asked for only at the end. */
struct pk_error *pk_stream_read(struct pk_stream *stream, void *buffer, size_t nbytes, size_t *got);

/* Skips the rest of a compressed file, whose checksum comes last. */
struct pk_error *pk_stream_verify(struct pk_stream *stream);

/* Reads from any offset of a regular file, without moving the stream. */
struct pk_error *pk_stream_read_at(const struct pk_stream *stream, uint64_t offset, void *buffer,
                                   size_t nbytes, size_t *got);

#endif
