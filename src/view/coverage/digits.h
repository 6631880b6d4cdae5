/*
 * digits.h - numbers for exports, which are mostly small numbers.
 *
 * A record is put together in a small buffer, and goes to its sink at once.
 */
#ifndef PK_VIEW_COVERAGE_DIGITS_H
#define PK_VIEW_COVERAGE_DIGITS_H

#include "io/sink.h"

/* Room for twelve numbers of 20 digits, and their punctuation. */
enum { PK_RECORD_NBYTES = 320 };

/* Each of these returns the end of what it wrote. */
PK_ALWAYS_INLINE static inline char *pk_write_decimal(char *out, uint64_t value)
{
    if (value < 10) {
        *out = (char)('0' + value);
        return out + 1;
    }
    char *end = out + 2;
    for (uint64_t limit = 100; value >= limit && end < out + 20; limit *= 10)
        end++;
    char *next = end;
    for (; value >= 10; value /= 10)
        *--next = (char)('0' + value % 10);
    *out = (char)('0' + value);
    return end;
}

PK_ALWAYS_INLINE static inline char *pk_write_field(char *out, uint64_t value, char separator)
{
    out = pk_write_decimal(out, value);
    *out = separator;
    return out + 1;
}

PK_ALWAYS_INLINE static inline char *pk_write_word(char *out, const char *word)
{
    size_t length = strlen(word);
    return (char *)memcpy(out, word, length) + length;
}

static inline void pk_put_record(struct pk_sink *sink, const char *record, const char *end)
{
    pk_put(sink, record, (size_t)(end - record));
}

#endif
