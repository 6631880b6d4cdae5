/* stream.h - reading a file or a pipe piece by piece, for inputs that may outgrow memory. */
#ifndef PK_BASE_STREAM_H
#define PK_BASE_STREAM_H

#include "base/error.h"

struct pk_stream {
    const char *path; /* borrowed */
    int fd;
    uint64_t offset; /* of the next byte to read */
    uint64_t nbytes; /* of a regular file; 0 for a pipe */
};

/* "-" is standard input. */
struct pk_error *pk_stream_open(struct pk_stream *stream, const char *path);
void pk_stream_close(struct pk_stream *stream);

/* Reads less than it is asked for only at the end. */
struct pk_error *pk_stream_read(struct pk_stream *stream, void *buffer, size_t nbytes, size_t *got);

/* The same from any offset of a regular file, without moving the stream. */
struct pk_error *pk_stream_read_at(const struct pk_stream *stream, uint64_t offset, void *buffer,
                                   size_t nbytes, size_t *got);

#endif
