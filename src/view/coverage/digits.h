/*
 * digits.h - numbers for exports, which are mostly small numbers.
 *
 * A record is put together in its sink's buffer, with one check for room.
 */
#ifndef PK_VIEW_COVERAGE_DIGITS_H
#define PK_VIEW_COVERAGE_DIGITS_H

#include "io/sink.h"

/* Room for twelve numbers of 20 digits, and their punctuation. */
enum { PK_RECORD_NBYTES = 320 };

/*
 * The digits of each from the lowest byte up, and in the highest their number. This saves a branch.
 */
enum { PK_NSMALL_DECIMALS = 1000 };
extern const uint32_t pk_small_decimals[PK_NSMALL_DECIMALS];

/* Each of these returns the end of what it wrote, and may spoil the 8 bytes after that. */
char *pk_write_long_decimal(char *out, uint64_t value);

PK_ALWAYS_INLINE static inline char *pk_write_decimal(char *out, uint64_t value)
{
    if (value >= PK_NSMALL_DECIMALS)
        return pk_write_long_decimal(out, value);
    uint32_t entry = pk_small_decimals[value];
    pk_store_le64(out, entry);
    return out + (entry >> 24);
}

PK_ALWAYS_INLINE static inline char *pk_write_field(char *out, uint64_t value, char separator)
{
    out = pk_write_decimal(out, value);
    *out = separator;
    return out + 1;
}

PK_ALWAYS_INLINE static inline char *pk_write_word(char *out, const char *word)
{
    return mempcpy(out, word, strlen(word));
}

/* Where to write a record: in the sink or, if that is full, in the spare buffer. */
static inline char *pk_start_record(struct pk_sink *sink, char spare[PK_RECORD_NBYTES])
{
    return sink->capacity - sink->used > PK_RECORD_NBYTES ? (char *)sink->buffer + sink->used
                                                          : spare;
}

static inline void pk_end_record(struct pk_sink *sink, const char *spare, const char *end)
{
    if (sink->capacity - sink->used > PK_RECORD_NBYTES)
        sink->used = (size_t)(end - (const char *)sink->buffer);
    else
        pk_sink_write_slowly(sink, spare, (size_t)(end - spare));
}

/* For one that was written in the spare buffer. */
static inline void pk_put_record(struct pk_sink *sink, const char *record, const char *end)
{
    pk_put(sink, record, (size_t)(end - record));
}

#endif
