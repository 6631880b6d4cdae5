/*
 * sink.h - buffered output, to a file descriptor or to memory.
 *
 * The first failure sticks in errnum and later writes do nothing, so writers need not check.
 */
#ifndef PK_IO_SINK_H
#define PK_IO_SINK_H

#include "base/bytes.h"

struct pk_sink {
    uint8_t *buffer;
    size_t used, capacity;
    uint64_t flushed;
    int fd; /* -1: the buffer grows, and keeps everything */
    int errnum;
    bool is_draft; /* fd is a new file that nobody sees yet, so what was written can be changed */
};

#define PK_MEMORY_SINK ((struct pk_sink){.fd = -1})

void pk_sink_flush(struct pk_sink *sink);
void pk_sink_free(struct pk_sink *sink);

/* Changes bytes that were written before, to a draft or to memory. */
void pk_sink_overwrite(struct pk_sink *sink, uint64_t offset, const void *bytes, size_t nbytes);

void pk_sink_write_slowly(struct pk_sink *sink, const void *bytes, size_t nbytes);

static inline uint64_t pk_sink_offset(const struct pk_sink *sink)
{
    return sink->flushed + sink->used;
}

static inline void pk_put(struct pk_sink *sink, const void *bytes, size_t nbytes)
{
    if (nbytes >= sink->capacity - sink->used) {
        pk_sink_write_slowly(sink, bytes, nbytes);
    } else if (nbytes) {
        memcpy(sink->buffer + sink->used, bytes, nbytes);
        sink->used += nbytes;
    }
}

static inline void pk_put_byte(struct pk_sink *sink, uint8_t byte)
{
    pk_put(sink, &byte, 1);
}

static inline void pk_put_string(struct pk_sink *sink, const char *string)
{
    pk_put(sink, string, strlen(string));
}

/* The low nbytes of value, lowest first. */
static inline void pk_put_le(struct pk_sink *sink, uint64_t value, size_t nbytes)
{
    uint8_t bytes[sizeof value];
    pk_store_le64(bytes, value);
    pk_put(sink, bytes, nbytes);
}

static inline void pk_put_le64(struct pk_sink *sink, uint64_t value)
{
    pk_put_le(sink, value, sizeof value);
}

/* The zeros that round a field of nbytes up to a multiple of 8. */
static inline void pk_put_padding8(struct pk_sink *sink, uint64_t nbytes)
{
    pk_put_le(sink, 0, pk_padding8(nbytes));
}

enum { PK_MAX_ULEB_NBYTES = 10 };

/* Up to four at once, with one check for room. */
PK_ALWAYS_INLINE static inline void pk_put_ulebs(struct pk_sink *sink, const uint64_t *values,
                                                 size_t nvalues)
{
    uint8_t spare[4 * PK_MAX_ULEB_NBYTES];
    bool has_room = sink->capacity - sink->used > sizeof spare;
    uint8_t *bytes = has_room ? sink->buffer + sink->used : spare;
    size_t count = 0;
    for (size_t i = 0; i < nvalues; i++) {
        uint64_t value = values[i];
        for (; value >= 0x80; value >>= 7)
            bytes[count++] = (uint8_t)(value | 0x80);
        bytes[count++] = (uint8_t)value;
    }
    if (has_room)
        sink->used += count;
    else
        pk_sink_write_slowly(sink, spare, count);
}

static inline void pk_put_uleb(struct pk_sink *sink, uint64_t value)
{
    pk_put_ulebs(sink, &value, 1);
}

void pk_put_spaces(struct pk_sink *sink, size_t count);
/* Pads the row that began at row_start to a column, with one space at least. */
static inline void pk_pad_to(struct pk_sink *sink, uint64_t row_start, size_t column)
{
    size_t width = (size_t)(pk_sink_offset(sink) - row_start);
    pk_put_spaces(sink, width < column ? column - width : 1);
}

void pk_put_decimal(struct pk_sink *sink, uint64_t value);
void pk_putf(struct pk_sink *sink, const char *format, ...) PK_PRINTF(2, 3);

#endif
