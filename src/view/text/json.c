#include "view/text/json.h"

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

void pk_json_string(struct pk_json *json, const char *key, struct pk_text text)
{
    struct pk_sink *sink = json->sink;
    const uint8_t *bytes = (const uint8_t *)text.data;
    start_item(json, key);
    pk_put_byte(sink, '"');
    for (size_t i = 0, length; i < text.length; i += length) {
        uint8_t byte = bytes[i];
        int32_t code;
        size_t taken = byte < 0x80 ? 1 : pk_first_character(pk_text_from(text, i), &code);
        length = PK_MAX(taken, 1);
        if (byte == '"' || byte == '\\')
            pk_putf(sink, "\\%c", byte);
        else if (byte == '\t' || byte == '\n' || byte == '\r')
            pk_putf(sink, "\\%c", "tn..r"[byte - '\t']);
        else if (byte < ' ' || (byte == '<' && json->is_in_page))
            pk_putf(sink, "\\u%04x", byte);
        else if (taken)
            pk_put(sink, bytes + i, length);
        else
            pk_put_string(sink, "\ufffd");
    }
    pk_put_byte(sink, '"');
}
