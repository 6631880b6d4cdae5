#include "io/yaml.h"

#include <strings.h>

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

enum { KEY_WIDTH = 17, WRAP_COLUMN = 80 };

void pk_yaml_key(struct pk_sink *sink, const char *lead, const char *key)
{
    pk_put_string(sink, lead);
    uint64_t start = pk_sink_offset(sink);
    pk_put_string(sink, key);
    pk_put_byte(sink, ':');
    pk_pad_to(sink, start, KEY_WIDTH);
}

void pk_yaml_number(struct pk_sink *sink, const char *lead, const char *key, uint64_t number)
{
    pk_yaml_key(sink, lead, key);
    pk_put_decimal(sink, number);
    pk_put_byte(sink, '\n');
}

static bool has_only(struct pk_text text, const char *allowed)
{
    for (size_t i = 0; i < text.length; i++)
        if (!text.data[i] || !strchr(allowed, text.data[i]))
            return false;
    return true;
}

/* In YAML 1.2, or in the 1.1 that many readers still follow. The text is not empty. */
static bool may_mean_other_than_text(struct pk_text text)
{
    static const char *const words[] = {"null", "true", "false", "yes",  "no",  "on",
                                        "off",  "y",    "n",     ".inf", ".nan"};
    for (size_t i = 0; i < PK_COUNT_OF(words); i++)
        if (text.length == strlen(words[i]) && strncasecmp(text.data, words[i], text.length) == 0)
            return true;
    if (pk_take_prefix(&text, "0x") || pk_take_prefix(&text, "0o") || pk_take_prefix(&text, "0b"))
        return has_only(text, "0123456789abcdefABCDEF_");
    return has_only((struct pk_text){text.data, 1}, "0123456789.") &&
           has_only(text, "0123456789._eE-");
}

static bool can_be_plain(struct pk_text text)
{
    return text.length && !strchr(" -,", text.data[0]) && text.data[text.length - 1] != ' ' &&
           has_only(text, WORD_CHARACTERS "-^, ") && !may_mean_other_than_text(text);
}

static bool is_printable_ascii(struct pk_text text)
{
    for (size_t i = 0; i < text.length; i++)
        if ((uint8_t)text.data[i] < ' ' || (uint8_t)text.data[i] > '~')
            return false;
    return true;
}

static void put_character(struct pk_sink *sink, unsigned code, const uint8_t *bytes, size_t length)
{
    /* Controls, line separators, the byte-order mark and non-characters. */
    if (code < 0xa0 || code == 0x2028 || code == 0x2029 || code == 0xfeff || (code | 1) == 0xffff)
        pk_putf(sink, "\\u%04X", code);
    else
        pk_put(sink, bytes, length);
}

static void put_escaped(struct pk_sink *sink, struct pk_text text)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    pk_put_byte(sink, '"');
    for (size_t i = 0, length; i < text.length; i += length) {
        uint8_t byte = bytes[i];
        int32_t code = byte;
        size_t taken = byte < 0x80 ? 1 : pk_first_character(pk_text_from(text, i), &code);
        length = PK_MAX(taken, 1);
        if (byte == '"' || byte == '\\')
            pk_putf(sink, "\\%c", byte);
        else if (byte >= '\a' && byte <= '\r')
            pk_putf(sink, "\\%c", "abtnvfr"[byte - '\a']);
        else if (byte < ' ' || byte == 0x7f)
            pk_putf(sink, "\\x%02X", byte);
        else if (byte < 0x80)
            pk_put_byte(sink, byte);
        else if (taken)
            put_character(sink, (unsigned)code, bytes + i, length);
        else
            pk_put_string(sink, "\ufffd");
    }
    pk_put_byte(sink, '"');
}

void pk_yaml_text(struct pk_sink *sink, struct pk_text text)
{
    if (can_be_plain(text)) {
        pk_put(sink, text.data, text.length);
    } else if (is_printable_ascii(text)) {
        pk_put_byte(sink, '\'');
        for (size_t i = 0; i < text.length; i++) {
            if (text.data[i] == '\'')
                pk_put_byte(sink, '\'');
            pk_put_byte(sink, (uint8_t)text.data[i]);
        }
        pk_put_byte(sink, '\'');
    } else {
        put_escaped(sink, text);
    }
    pk_put_byte(sink, '\n');
}

void pk_yaml_symbol(struct pk_sink *sink, struct pk_text text)
{
    if (text.length && has_only(text, WORD_CHARACTERS "$") && !may_mean_other_than_text(text)) {
        pk_put(sink, text.data, text.length);
        pk_put_byte(sink, '\n');
    } else {
        pk_yaml_text(sink, text);
    }
}

struct pk_yaml_flow pk_yaml_open(struct pk_sink *sink, uint64_t line_start, char bracket)
{
    pk_put_byte(sink, (uint8_t)bracket);
    pk_put_byte(sink, ' ');
    return (struct pk_yaml_flow){sink, line_start, (size_t)(pk_sink_offset(sink) - line_start)};
}

void pk_yaml_next(struct pk_yaml_flow *flow)
{
    if (flow->has_items)
        pk_put_string(flow->sink, ", ");
    flow->has_items = true;
    if (pk_sink_offset(flow->sink) - flow->line_start > WRAP_COLUMN) {
        pk_put_byte(flow->sink, '\n');
        flow->line_start = pk_sink_offset(flow->sink);
        pk_put_spaces(flow->sink, flow->indent);
    }
}
