#include "view/json.h"

static void start_line(struct pk_json *json)
{
    pk_put_byte(json->sink, '\n');
    pk_put_spaces(json->sink, json->depth * 2);
}

static void start_item(struct pk_json *json, const char *key)
{
    if (json->has_items)
        pk_put_byte(json->sink, ',');
    if (json->depth)
        start_line(json);
    json->has_items = true;
    if (key) {
        pk_put_byte(json->sink, '"');
        pk_put_string(json->sink, key);
        pk_put_string(json->sink, "\": ");
    }
}

void pk_json_open(struct pk_json *json, const char *key, char bracket)
{
    start_item(json, key);
    pk_put_byte(json->sink, (uint8_t)bracket);
    json->depth++;
    json->has_items = false;
}

void pk_json_close(struct pk_json *json, char bracket)
{
    json->depth--;
    if (json->has_items)
        start_line(json);
    pk_put_byte(json->sink, (uint8_t)bracket);
    json->has_items = true;
}

void pk_json_number(struct pk_json *json, const char *key, uint64_t number)
{
    start_item(json, key);
    pk_put_decimal(json->sink, number);
}

void pk_json_real(struct pk_json *json, const char *key, double number)
{
    start_item(json, key);
    pk_putf(json->sink, "%.9g", number);
}

/* Sets *length to that of the character at the start, or of as much as could begin one. */
static bool starts_with_utf8(const uint8_t *bytes, size_t nbytes, size_t *length)
{
    uint8_t lead = bytes[0];
    size_t wanted = 2U + (lead >= 0xe0) + (lead >= 0xf0);
    /* The second byte's range rules out overlong forms, surrogates and what is past U+10FFFF. */
    uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    *length = 1;
    if (lead < 0xc2 || lead > 0xf4)
        return false;
    for (; *length < PK_MIN(wanted, nbytes) && bytes[*length] >= low && bytes[*length] <= high;
         ++*length) {
        low = 0x80;
        high = 0xbf;
    }
    return *length == wanted;
}

void pk_json_string(struct pk_json *json, const char *key, struct pk_text text)
{
    struct pk_sink *sink = json->sink;
    const uint8_t *bytes = (const uint8_t *)text.data;
    start_item(json, key);
    pk_put_byte(sink, '"');
    for (size_t i = 0, length; i < text.length; i += length) {
        uint8_t byte = bytes[i];
        length = 1;
        if (byte == '"' || byte == '\\')
            pk_putf(sink, "\\%c", byte);
        else if (byte == '\t' || byte == '\n' || byte == '\r')
            pk_putf(sink, "\\%c", "tn..r"[byte - '\t']);
        else if (byte < ' ')
            pk_putf(sink, "\\u%04x", byte);
        else if (byte < 0x80 || starts_with_utf8(bytes + i, text.length - i, &length))
            pk_put(sink, bytes + i, length);
        else
            pk_put_string(sink, "\xef\xbf\xbd");
    }
    pk_put_byte(sink, '"');
}
