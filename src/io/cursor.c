#include "io/cursor.h"

#define WHY_CUT "was the writer killed, or the disk full?"

struct pk_cursor pk_cursor_of(const struct pk_file *file, const char *malformed,
                              const char *truncated)
{
    return (struct pk_cursor){
        .file = file, .end = file->size, .malformed = malformed, .truncated = truncated};
}

void pk_cursor_fail(struct pk_cursor *c, enum pk_error_kind kind, const char *wording,
                    size_t offset, const char *cause_format, ...)
{
    if (c->err)
        return;
    struct pk_place place = {c->file->path, "offset", c->file->origin + offset, {0}};
    if (c->function)
        place.function = pk_name_text(c->function);
    va_list args;
    va_start(args, cause_format);
    c->err = pk_verror_at(kind, place, wording, cause_format, args);
    va_end(args);
}

void pk_cursor_fail_short(struct pk_cursor *c, uint64_t count, size_t size, const char *field)
{
    const uint64_t larger_than_any_file = (uint64_t)1 << 48;
    size_t left = c->end - c->pos;
    uint64_t nbytes;
    if (__builtin_mul_overflow(count, size, &nbytes) || nbytes > larger_than_any_file)
        pk_cursor_fail(c, PK_ERR_MALFORMED, c->end == c->file->size ? c->truncated : c->malformed,
                       c->pos, "the size of %s is impossible: %" PRIu64, field, count);
    else if (c->end == c->file->size)
        pk_cursor_fail(c, PK_ERR_TRUNCATED, c->truncated, c->pos,
                       "the file is truncated, with %zu of the %" PRIu64 " bytes of %s; " WHY_CUT,
                       left, nbytes, field);
    else
        pk_cursor_malformed(c, c->pos,
                            "only %zu of the %" PRIu64 " bytes of %s fit in their section", left,
                            nbytes, field);
}

uint64_t pk_cursor_long_uleb(struct pk_cursor *c, const char *field)
{
    size_t start = c->pos;
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint8_t *byte = pk_cursor_take(c, 1, 1, field);
        if (!byte)
            return 0;
        if (shift == 63 && *byte > 1)
            break;
        value |= (uint64_t)(*byte & 0x7f) << shift;
        if (*byte < 0x80)
            return value;
    }
    pk_cursor_malformed(c, start, "%s does not fit in 64 bits", field);
    return 0;
}

uint64_t pk_cursor_sleb(struct pk_cursor *c, const char *field)
{
    size_t start = c->pos;
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = pk_cursor_u8(c, field);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return byte & 0x40 && shift < 57 ? value | UINT64_MAX << (shift + 7) : value;
    }
    pk_cursor_malformed(c, start, "%s does not fit in 64 bits", field);
    return 0;
}

const char *pk_cursor_string(struct pk_cursor *c, const char *field)
{
    size_t length = strnlen((const char *)c->file->data + c->pos, c->end - c->pos);
    const uint8_t *bytes = pk_cursor_take(c, length + 1, 1, field);
    return bytes ? (const char *)bytes : "";
}

void pk_cursor_seek(struct pk_cursor *c, uint64_t offset, const char *field)
{
    if (offset <= c->end)
        c->pos = (size_t)offset;
    else
        pk_cursor_fail(c, PK_ERR_TRUNCATED, c->truncated, c->end,
                       "the file is truncated before %s, due at offset %" PRIu64 "; " WHY_CUT,
                       field, offset);
}
