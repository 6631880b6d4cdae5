#include "base/text.h"

#include <ctype.h>
#include <utf8proc.h>

bool pk_text_is(struct pk_text text, const char *string)
{
    return strlen(string) == text.length && memcmp(text.data, string, text.length) == 0;
}

struct pk_text pk_text_trim(struct pk_text text)
{
    while (text.length && pk_is_blank(text.data[0]))
        text = pk_text_from(text, 1);
    while (text.length && pk_is_blank(text.data[text.length - 1]))
        text.length--;
    return text;
}

struct pk_text pk_text_cut(struct pk_text *rest, char separator)
{
    const char *end = memchr(rest->data, separator, rest->length);
    struct pk_text piece = {rest->data, end ? (size_t)(end - rest->data) : rest->length};
    *rest = pk_text_from(*rest, piece.length + (end != NULL));
    return piece;
}

bool pk_text_split_last(struct pk_text text, char separator, struct pk_text *before,
                        struct pk_text *after)
{
    const char *found = memrchr(text.data, separator, text.length);
    if (!found)
        return false;
    *before = (struct pk_text){text.data, (size_t)(found - text.data)};
    *after = pk_text_from(text, before->length + 1);
    return true;
}

static inline bool parse_digits(struct pk_text text, unsigned radix, uint64_t *value)
{
    uint64_t result = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned digit = (unsigned)(text.data[i] - '0');
        if (digit > 9) {
            unsigned letter = (unsigned)((text.data[i] | ' ') - 'a');
            digit = letter < 6 ? letter + 10 : radix;
        }
        if (digit >= radix || __builtin_mul_overflow(result, radix, &result) ||
            __builtin_add_overflow(result, digit, &result))
            return false;
    }
    *value = result;
    return text.length > 0;
}

bool pk_take_hex(struct pk_text *text, uint64_t *value)
{
    struct pk_text digits = {text->data, 0};
    while (digits.length < text->length && isxdigit((unsigned char)text->data[digits.length]))
        digits.length++;
    *text = pk_text_from(*text, digits.length);
    return parse_digits(digits, 16, value);
}

struct pk_text pk_text_after(struct pk_text text, const char *mark)
{
    const char *found = memmem(text.data, text.length, mark, strlen(mark));
    return pk_text_from(text, found ? (size_t)(found - text.data) + strlen(mark) : text.length);
}

bool pk_parse_decimal(struct pk_text text, uint64_t *value)
{
    struct pk_text rest = text;
    return pk_take_digits(&rest, value) && (!rest.length || parse_digits(text, 10, value));
}

bool pk_parse_integer(struct pk_text text, uint64_t *value)
{
    if (text.length < 2 || text.data[0] != '0')
        return pk_parse_decimal(text, value);
    switch (text.data[1] | ' ') {
    case 'x':
        return parse_digits(pk_text_from(text, 2), 16, value);
    case 'b':
        return parse_digits(pk_text_from(text, 2), 2, value);
    case 'o':
        return parse_digits(pk_text_from(text, 2), 8, value);
    default:
        return parse_digits(text, 8, value);
    }
}

size_t pk_first_character(struct pk_text text, int32_t *code)
{
    utf8proc_ssize_t length =
        utf8proc_iterate((const uint8_t *)text.data, (utf8proc_ssize_t)text.length, code);
    return length > 0 ? (size_t)length : 0;
}
