/* json.h - writing JSON as a stream, indented by two spaces as LLVM's is. */
#ifndef PK_VIEW_JSON_H
#define PK_VIEW_JSON_H

#include "base/sink.h"
#include "base/text.h"

/* Set sink; the rest starts zero. In every call, key is NULL unless an object is open. */
struct pk_json {
    struct pk_sink *sink;
    size_t depth;
    bool has_items; /* in the innermost open array or object */
};

/* bracket is '[' or '{', and then its partner. */
void pk_json_open(struct pk_json *json, const char *key, char bracket);
void pk_json_close(struct pk_json *json, char bracket);

void pk_json_number(struct pk_json *json, const char *key, uint64_t number);

/* It must be finite. */
void pk_json_real(struct pk_json *json, const char *key, double number);

/* Bytes that are not UTF-8 become U+FFFD. */
void pk_json_string(struct pk_json *json, const char *key, struct pk_text text);

#endif
