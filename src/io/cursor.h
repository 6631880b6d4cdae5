/*
 * cursor.h - bounds-checked reading of untrusted bytes.
 *
 * The first failure sticks: later reads yield NULL or 0, so a parser can read a run of fields and
 * test err once, before acting on any of them. Use one cursor per thread.
 */
#ifndef PK_IO_CURSOR_H
#define PK_IO_CURSOR_H

#include "base/bytes.h"
#include "base/error.h"
#include "base/names.h"
#include "io/file.h"

struct pk_cursor {
    const struct pk_file *file;
    size_t pos, end; /* file offsets; pos <= end <= file->size always holds */
    bool big_endian;
    const char *malformed;          /* LLVM's wording for nonsense in this format */
    const char *truncated;          /* and for a read past the end of the file */
    const struct pk_name *function; /* named in errors, if not NULL */
    struct pk_error *err;           /* the cursor's creator returns or frees it */
};

struct pk_cursor pk_cursor_of(const struct pk_file *file, const char *malformed,
                              const char *truncated);

void pk_cursor_fail(struct pk_cursor *c, enum pk_error_kind kind, const char *wording,
                    size_t offset, const char *cause_format, ...) PK_PRINTF(5, 6);

#define pk_cursor_malformed(c, offset, ...) \
    pk_cursor_fail(c, PK_ERR_MALFORMED, (c)->malformed, offset, __VA_ARGS__)

/* Fails because count items of size bytes do not fit before the end. */
__attribute__((cold)) void pk_cursor_fail_short(struct pk_cursor *c, uint64_t count, size_t size,
                                                const char *field);

/* Fails for want of memory if ok is false. Returns whether reading may go on. */
static inline bool pk_cursor_allocated(struct pk_cursor *c, bool ok)
{
    if (!ok && !c->err)
        c->err = pk_error_nomem();
    return ok && !c->err;
}

/* Consumes count items of size bytes each. The result may be unaligned. */
static inline const uint8_t *pk_cursor_take(struct pk_cursor *c, uint64_t count, size_t size,
                                            const char *field)
{
    uint64_t nbytes;
    if (c->err || __builtin_mul_overflow(count, size, &nbytes) || nbytes > c->end - c->pos) {
        pk_cursor_fail_short(c, count, size, field);
        return NULL;
    }
    const uint8_t *bytes = c->file->data + c->pos;
    c->pos += (size_t)nbytes;
    return bytes;
}

/* Empty after a failure. */
static inline struct pk_text pk_cursor_text(struct pk_cursor *c, uint64_t nbytes, const char *field)
{
    const uint8_t *bytes = pk_cursor_take(c, nbytes, 1, field);
    return bytes ? (struct pk_text){(const char *)bytes, (size_t)nbytes} : pk_text_of("");
}

static inline uint64_t pk_cursor_u64(struct pk_cursor *c, const char *field)
{
    const uint8_t *bytes = pk_cursor_take(c, 1, sizeof(uint64_t), field);
    return bytes ? pk_load64(bytes, c->big_endian) : 0;
}

static inline uint32_t pk_cursor_u32(struct pk_cursor *c, const char *field)
{
    const uint8_t *bytes = pk_cursor_take(c, 1, sizeof(uint32_t), field);
    return bytes ? pk_load32(bytes, c->big_endian) : 0;
}

static inline uint16_t pk_cursor_u16(struct pk_cursor *c, const char *field)
{
    const uint8_t *bytes = pk_cursor_take(c, 1, sizeof(uint16_t), field);
    return bytes ? pk_load16(bytes, c->big_endian) : 0;
}

static inline uint8_t pk_cursor_u8(struct pk_cursor *c, const char *field)
{
    const uint8_t *bytes = pk_cursor_take(c, 1, 1, field);
    return bytes ? *bytes : 0;
}

/* An integer of up to 8 bytes. */
static inline uint64_t pk_cursor_sized(struct pk_cursor *c, size_t nbytes, const char *field)
{
    const uint8_t *bytes = pk_cursor_take(c, nbytes, 1, field);
    uint64_t value = 0;
    for (size_t i = 0; bytes && i < nbytes; i++)
        value = value << 8 | bytes[c->big_endian ? i : nbytes - 1 - i];
    return value;
}

/* Signed LEB128, in two's complement. */
uint64_t pk_cursor_sleb(struct pk_cursor *c, const char *field);

/* Text that ends with a NUL. Empty after a failure. */
const char *pk_cursor_string(struct pk_cursor *c, const char *field);

uint64_t pk_cursor_long_uleb(struct pk_cursor *c, const char *field);

PK_ALWAYS_INLINE static inline uint64_t pk_cursor_uleb(struct pk_cursor *c, const char *field)
{
    if (!c->err && c->end - c->pos >= 3) { /* nearly every number is this short */
        const uint8_t *bytes = c->file->data + c->pos;
        uint64_t value = 0;
        for (size_t i = 0; i < 3; i++) {
            value |= (uint64_t)(bytes[i] & 0x7f) << 7 * i;
            if (bytes[i] < 0x80) {
                c->pos += i + 1;
                return value;
            }
        }
    }
    return pk_cursor_long_uleb(c, field);
}

/* Moves to an offset that the file gave for field. */
void pk_cursor_seek(struct pk_cursor *c, uint64_t offset, const char *field);

/* Confines reading to the next nbytes. Returns the token that pk_cursor_leave() needs. */
static inline size_t pk_cursor_enter(struct pk_cursor *c, uint64_t nbytes, const char *field)
{
    size_t outer_end = c->end;
    if (nbytes > c->end - c->pos)
        pk_cursor_fail_short(c, nbytes, 1, field);
    else
        c->end = c->pos + (size_t)nbytes;
    return outer_end;
}

/* Skips what is left of the span entered. */
static inline void pk_cursor_leave(struct pk_cursor *c, size_t outer_end)
{
    c->pos = c->end;
    c->end = outer_end;
}

/* After consuming nbytes, prefetches as many further on, where the hardware would not in time. */
static inline void pk_cursor_read_ahead(const struct pk_cursor *c, size_t nbytes)
{
    const size_t distance = 12 << 10;
    if (c->file->size - c->pos > distance)
        pk_prefetch(c->file->data + c->pos + distance - PK_MIN(nbytes, distance),
                    PK_MIN(nbytes, distance));
}

static inline bool pk_cursor_has_more(const struct pk_cursor *c)
{
    return !c->err && c->pos < c->end;
}

static inline void pk_cursor_skip_zeros(struct pk_cursor *c)
{
    while (c->pos < c->end && c->file->data[c->pos] == 0)
        c->pos++;
}

#endif
