#include "view/text/json.h"

enum { BLOCK_NBYTES = 16 };

static void start_line(struct pk_json *json)
{
    pk_put_byte(json->sink, '\n');
    pk_put_spaces(json->sink, json->depth * 2);
}

static bool is_too_deep(const struct pk_json *json)
{
    return json->max_depth && json->depth > json->max_depth;
}

static void start_item(struct pk_json *json, const char *key)
{
    if (json->has_items)
        pk_put_byte(json->sink, ',');
    if (json->depth && !is_too_deep(json))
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
    bool has_lines = json->has_items && !is_too_deep(json);
    json->depth--;
    if (has_lines)
        start_line(json);
    pk_put_byte(json->sink, (uint8_t)bracket);
    json->has_items = true;
}

void pk_json_number(struct pk_json *json, const char *key, uint64_t number)
{
    start_item(json, key);
    pk_put_decimal(json->sink, number);
}

void pk_json_integer(struct pk_json *json, const char *key, int64_t number)
{
    start_item(json, key);
    if (number < 0)
        pk_put_byte(json->sink, '-');
    pk_put_decimal(json->sink, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void pk_json_count(struct pk_json *json, const char *key, uint64_t count)
{
    start_item(json, key);
    pk_put_byte(json->sink, '"');
    pk_put_decimal(json->sink, count);
    pk_put_byte(json->sink, '"');
}

void pk_json_hash(struct pk_json *json, const char *key, uint64_t hash)
{
    start_item(json, key);
    pk_putf(json->sink, "\"0x%016" PRIx64 "\"", hash);
}

void pk_json_hex(struct pk_json *json, const char *key, const void *bytes, size_t nbytes)
{
    start_item(json, key);
    pk_put_byte(json->sink, '"');
    for (size_t i = 0; i < nbytes; i++)
        pk_putf(json->sink, "%02x", ((const uint8_t *)bytes)[i]);
    pk_put_byte(json->sink, '"');
}

void pk_json_flag(struct pk_json *json, const char *key, bool flag)
{
    start_item(json, key);
    pk_put_string(json->sink, flag ? "true" : "false");
}

void pk_json_word(struct pk_json *json, const char *key, const char *word)
{
    if (word) {
        pk_json_string(json, key, pk_text_of(word));
        return;
    }
    start_item(json, key);
    pk_put_string(json->sink, "null");
}

void pk_json_real(struct pk_json *json, const char *key, double number)
{
    start_item(json, key);
    pk_putf(json->sink, "%.9g", number);
}

static bool is_plain(uint8_t byte)
{
    return byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\';
}

static bool are_plain(const char *text)
{
    typedef int8_t block __attribute__((vector_size(BLOCK_NBYTES)));
    block bytes;
    memcpy(&bytes, text, sizeof bytes);
    block special = (bytes < ' ') | (bytes == '"') | (bytes == '\\');
    uint64_t halves[2];
    memcpy(halves, &special, sizeof halves);
    return !(halves[0] | halves[1]);
}

/* Names and paths are long and nearly always plain, so they are tested a block at a time. */
static size_t count_plain(struct pk_text text)
{
    size_t length = 0;
    while (length + BLOCK_NBYTES <= text.length && are_plain(text.data + length))
        length += BLOCK_NBYTES;
    if (length && text.length - length < BLOCK_NBYTES &&
        are_plain(text.data + text.length - BLOCK_NBYTES))
        return text.length;
    while (length < text.length && is_plain((uint8_t)text.data[length]))
        length++;
    return length;
}

/* Returns how many bytes it took. */
static size_t put_special(struct pk_sink *sink, struct pk_text text)
{
    static const char special[] = "\"\\\t\n\r";
    uint8_t byte = (uint8_t)text.data[0];
    const char *found = byte ? strchr(special, byte) : NULL;
    int32_t code;
    size_t length = pk_first_character(text, &code);
    if (found)
        pk_putf(sink, "\\%c", "\"\\tnr"[found - special]);
    else if (byte < ' ')
        pk_putf(sink, "\\u%04x", byte);
    else if (length)
        pk_put(sink, text.data, length);
    else
        pk_put_string(sink, "\xef\xbf\xbd");
    return PK_MAX(length, 1);
}

static void put_escaped(struct pk_sink *sink, struct pk_text text)
{
    while (text.length) {
        size_t length = count_plain(text);
        pk_put(sink, text.data, length);
        text = pk_text_from(text, length ? length : put_special(sink, text));
    }
}

void pk_put_quoted(struct pk_sink *sink, struct pk_text text)
{
    pk_put_byte(sink, '"');
    put_escaped(sink, text);
    pk_put_byte(sink, '"');
}

void pk_json_string(struct pk_json *json, const char *key, struct pk_text text)
{
    start_item(json, key);
    pk_put_byte(json->sink, '"');
    const char *angle;
    while (json->is_in_page && text.length && (angle = memchr(text.data, '<', text.length))) {
        size_t length = (size_t)(angle - text.data);
        put_escaped(json->sink, (struct pk_text){text.data, length});
        pk_put_string(json->sink, "\\u003c");
        text = pk_text_from(text, length + 1);
    }
    put_escaped(json->sink, text);
    pk_put_byte(json->sink, '"');
}
