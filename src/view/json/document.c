#include "view/json/document.h"

#include "sample/counts.h"

enum {
    MAX_INDENTED_DEPTH = 40
}; /* or a deep tree's size would grow with the square of its depth */

const char *pk_kind_word(enum pk_kind kind)
{
    return (const char *[]){"unknown", "instrumentation", "memprof", "sample"}[kind];
}

struct pk_json pk_begin_document(struct pk_sink *sink, const char *command, enum pk_kind kind)
{
    struct pk_json json = {.sink = sink, .max_depth = MAX_INDENTED_DEPTH};
    pk_json_open(&json, NULL, '{');
    pk_json_number(&json, "version", PK_JSON_VERSION);
    pk_json_word(&json, "command", command);
    if (kind)
        pk_json_word(&json, "kind", pk_kind_word(kind));
    return json;
}

void pk_end_document(struct pk_json *json)
{
    pk_json_close(json, '}');
    pk_put_byte(json->sink, '\n');
}

/* Its buffer must not join the frames of a recursion. */
PK_NEVER_INLINE void pk_json_function(struct pk_json *json, const struct pk_name *name,
                                      uint64_t md5)
{
    if (name) {
        struct pk_demangler demangler;
        pk_json_string(json, "name", pk_name_text(name));
        pk_json_string(json, "demangled", pk_demangle(&demangler, name, md5));
    } else {
        pk_json_word(json, "name", NULL);
        pk_json_word(json, "demangled", NULL);
    }
    pk_json_hash(json, "md5", md5);
}

void pk_json_traits(struct pk_json *json, struct pk_traits traits)
{
    pk_json_open(json, "traits", '[');
    for (size_t i = 0; i < traits.count; i++)
        pk_json_word(json, NULL, traits.words[i]);
    pk_json_close(json, ']');
}

void pk_json_location(struct pk_json *json, uint64_t location, const char *key)
{
    pk_json_number(json, "line", pk_line_of(location));
    pk_json_number(json, key, pk_discriminator_of(location));
}
