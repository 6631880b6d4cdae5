/* json.h - writing JSON as a stream, indented by two spaces as LLVM's is. */
#ifndef PK_VIEW_TEXT_JSON_H
#define PK_VIEW_TEXT_JSON_H

#include "base/text.h"
#include "io/sink.h"

/* Set sink; the rest starts zero. In every call, key is NULL unless an object is open. */
struct pk_json {
    struct pk_sink *sink;
    size_t depth;
    bool has_items;   /* in the innermost open array or object */
    size_t max_depth; /* of what gets a line of its own, if not 0 */
    bool is_in_page;  /* so no string may hold a "<" */
};

/* bracket is '[' or '{', and then its partner. */
void pk_json_open(struct pk_json *json, const char *key, char bracket);
void pk_json_close(struct pk_json *json, char bracket);

void pk_json_number(struct pk_json *json, const char *key, uint64_t number);
void pk_json_integer(struct pk_json *json, const char *key, int64_t number);

/* JavaScript rounds numbers above 2^53, so counts and hashes are strings. */
void pk_json_count(struct pk_json *json, const char *key, uint64_t count);
void pk_json_hash(struct pk_json *json, const char *key, uint64_t hash);
void pk_json_hex(struct pk_json *json, const char *key, const void *bytes, size_t nbytes);

void pk_json_flag(struct pk_json *json, const char *key, bool flag);

/* It must be finite. */
void pk_json_real(struct pk_json *json, const char *key, double number);

/* Bytes that are not UTF-8 become U+FFFD. */
void pk_json_string(struct pk_json *json, const char *key, struct pk_text text);

/* The same, for JSON that its writer lays out itself. */
void pk_put_quoted(struct pk_sink *sink, struct pk_text text);

/* As that, or null for NULL. */
void pk_json_word(struct pk_json *json, const char *key, const char *word);

#endif
