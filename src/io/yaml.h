/* yaml.h - the pieces of YAML, laid out as LLVM lays them out. */
#ifndef PK_IO_YAML_H
#define PK_IO_YAML_H

#include "base/text.h"
#include "io/sink.h"

/* Starts a line with lead, such as "  - ", and a key, padded so that values line up. */
void pk_yaml_key(struct pk_sink *sink, const char *lead, const char *key);

/* These end the line. */
void pk_yaml_number(struct pk_sink *sink, const char *lead, const char *key, uint64_t number);

/*
 * Quotes whatever a reader could take for something else. Bytes that are not UTF-8 become U+FFFD.
 */
void pk_yaml_text(struct pk_sink *sink, struct pk_text text);

/* The same, but leaves bare the '$' of mangled names, as the listing of a raw heap profile does. */
void pk_yaml_symbol(struct pk_sink *sink, struct pk_text text);

/* A list or a map in brackets, which goes on to a new line once it has passed 80 columns. */
struct pk_yaml_flow {
    struct pk_sink *sink;
    uint64_t line_start;
    size_t indent;
    bool has_items;
};

/* line_start is the sink's offset at the start of the current line. */
struct pk_yaml_flow pk_yaml_open(struct pk_sink *sink, uint64_t line_start, char bracket);

/* Call it before writing each item. */
void pk_yaml_next(struct pk_yaml_flow *flow);

#endif
