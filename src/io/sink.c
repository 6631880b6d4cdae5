#include "io/sink.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/vec.h"
#include "os/descriptors.h"

enum { BUFFER_NBYTES = 256 << 10 };

static void write_all(struct pk_sink *sink, const uint8_t *bytes, size_t nbytes)
{
    sink->flushed += nbytes;
    if (!sink->errnum)
        sink->errnum = pk_write_fully(sink->fd, bytes, nbytes);
}

void pk_sink_flush(struct pk_sink *sink)
{
    if (sink->fd < 0)
        return;
    write_all(sink, sink->buffer, sink->used);
    sink->used = 0;
}

void pk_sink_free(struct pk_sink *sink)
{
    free(sink->buffer);
    *sink = PK_MEMORY_SINK;
}

void pk_sink_overwrite(struct pk_sink *sink, uint64_t offset, const void *bytes, size_t nbytes)
{
    if (offset < sink->flushed)
        pk_sink_flush(sink);
    if (sink->errnum)
        return;
    if (offset < sink->flushed)
        sink->errnum = pk_write_at(sink->fd, offset, bytes, nbytes);
    else
        memcpy(sink->buffer + (offset - sink->flushed), bytes, nbytes);
}

void pk_sink_write_slowly(struct pk_sink *sink, const void *bytes, size_t nbytes)
{
    if (!nbytes || sink->errnum)
        return;
    pk_sink_flush(sink);
    if (sink->fd >= 0 && nbytes >= BUFFER_NBYTES) {
        write_all(sink, bytes, nbytes);
        return;
    }
    size_t room = sink->fd >= 0 ? BUFFER_NBYTES : nbytes;
    if (room > sink->capacity - sink->used &&
        !pk_vec_grow((void *)&sink->buffer, &sink->capacity, sink->used, room, 1)) {
        sink->errnum = ENOMEM;
        return;
    }
    memcpy(sink->buffer + sink->used, bytes, nbytes);
    sink->used += nbytes;
}

void pk_put_spaces(struct pk_sink *sink, size_t count)
{
    static const char spaces[] = "                                ";
    for (size_t step; count; count -= step) {
        step = PK_MIN(count, sizeof spaces - 1);
        pk_put(sink, spaces, step);
    }
}

void pk_put_decimal(struct pk_sink *sink, uint64_t value)
{
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    pk_put(sink, digits + start, sizeof digits - start);
}

void pk_putf(struct pk_sink *sink, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text;
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0) {
        sink->errnum = ENOMEM;
        return;
    }
    pk_put(sink, text, (size_t)length);
    free(text);
}
