/* text.h - slices of text, and the numbers in them. */
#ifndef PK_BASE_TEXT_H
#define PK_BASE_TEXT_H

#include <string.h>

#include "os/compiler.h"

/* Borrowed bytes, with no NUL after them. */
struct pk_text {
    const char *data;
    size_t length;
};

/* For messages: printf("'%.*s'", PK_TEXT_EXCERPT(text)). */
#define PK_TEXT_EXCERPT(text) (int)PK_MIN((text).length, 200), (text).data

static inline struct pk_text pk_text_of(const char *string)
{
    return (struct pk_text){string, strlen(string)};
}

static inline struct pk_text pk_text_from(struct pk_text text, size_t start)
{
    return (struct pk_text){text.data + start, text.length - start};
}

static inline bool pk_text_starts(struct pk_text text, char first)
{
    return text.length && text.data[0] == first;
}

static inline bool pk_is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

bool pk_text_is(struct pk_text text, const char *string);
struct pk_text pk_text_trim(struct pk_text text);

/*
 * Takes from *rest what comes before separator, and the separator; or all of it if there is none.
 */
struct pk_text pk_text_cut(struct pk_text *rest, char separator);

/* Splits text around its last separator. False if there is none. */
bool pk_text_split_last(struct pk_text text, char separator, struct pk_text *before,
                        struct pk_text *after);

/* Takes up to 19 digits, which always fit, off the start of text. False if there are none. */
static inline bool pk_take_digits(struct pk_text *text, uint64_t *value)
{
    size_t length = 0;
    uint64_t result = 0;
    for (; length < PK_MIN(text->length, 19) && (unsigned)(text->data[length] - '0') <= 9; length++)
        result = result * 10 + (unsigned)(text->data[length] - '0');
    *value = result;
    *text = pk_text_from(*text, length);
    return length > 0;
}

static inline bool pk_take_char(struct pk_text *text, char wanted)
{
    if (!pk_text_starts(*text, wanted))
        return false;
    *text = pk_text_from(*text, 1);
    return true;
}

static inline bool pk_take_prefix(struct pk_text *text, const char *prefix)
{
    if (text->length < strlen(prefix) || memcmp(text->data, prefix, strlen(prefix)) != 0)
        return false;
    *text = pk_text_from(*text, strlen(prefix));
    return true;
}

static inline bool pk_take_suffix(struct pk_text *text, const char *suffix)
{
    size_t length = strlen(suffix);
    if (text->length < length || memcmp(text->data + text->length - length, suffix, length) != 0)
        return false;
    text->length -= length;
    return true;
}

/* Takes hexadecimal digits off the start of text. False if there are none, or too many to fit. */
bool pk_take_hex(struct pk_text *text, uint64_t *value);

/* What follows the first occurrence of mark; empty if there is none. */
struct pk_text pk_text_after(struct pk_text text, const char *mark);

/* The length of the UTF-8 character that starts the text, which is not empty; 0 if none does. */
size_t pk_first_character(struct pk_text text, int32_t *code);

/* Each of these needs the whole text to be a number that fits. */
bool pk_parse_decimal(struct pk_text text, uint64_t *value);
/* Also takes the prefixes 0x, 0b, 0o and 0 (octal), as LLVM does in options and hashes. */
bool pk_parse_integer(struct pk_text text, uint64_t *value);

#endif
