/*
 * yaml_events.h - reading YAML of a known shape, as a stream.
 *
 * The reader stands at a value, and each function takes that value whole or steps into it. As with
 * a cursor, the first failure sticks: loops then end, and scalars are empty.
 */
#ifndef PK_MEMPROF_FORMAT_YAML_EVENTS_H
#define PK_MEMPROF_FORMAT_YAML_EVENTS_H

#include <yaml.h>

#include "io/lines.h"

struct pk_yaml_reader {
    const struct pk_file *file;
    struct pk_lines lines; /* which feed the parser, so that it sees clean text */
    size_t nlines_fed, nbytes_fed, nbytes_released;
    yaml_parser_t parser;
    yaml_event_t event, last_scalar;
    struct pk_error *err;
};

/* The reader must not move. Closing returns its error. */
void pk_yaml_start(struct pk_yaml_reader *y, const struct pk_file *file);
struct pk_error *pk_yaml_close(struct pk_yaml_reader *y);

void pk_yaml_fail_at(struct pk_yaml_reader *y, size_t line, const char *cause_format, ...)
    PK_PRINTF(3, 4);

/* Blames the line of the scalar last taken. */
#define pk_yaml_fail(y, ...) pk_yaml_fail_at(y, (y)->last_scalar.start_mark.line + 1, __VA_ARGS__)

/* Fails for want of memory if ok is false. Returns whether reading may go on. */
static inline bool pk_yaml_allocated(struct pk_yaml_reader *y, bool ok)
{
    if (!ok && !y->err)
        y->err = pk_error_nomem();
    return ok && !y->err;
}

/* Moves to the value of the next document. False if there is none. */
bool pk_yaml_next_document(struct pk_yaml_reader *y);

/* A map being read. Set the first three. A missing value counts as an empty map or list. */
struct pk_yaml_map {
    const char *const *keys; /* NULL ends them */
    uint32_t required;       /* a bit for each key */
    const char *what;
    uint32_t seen;
    unsigned key; /* the index of the current one */
    size_t line;  /* 0 until it is entered */
};

/* Each moves to the next value, which must then be taken. False at the end. */
bool pk_yaml_next_key(struct pk_yaml_reader *y, struct pk_yaml_map *map);
bool pk_yaml_next_item(struct pk_yaml_reader *y, bool *is_entered);

/* The text lasts until the next scalar is taken. */
struct pk_text pk_yaml_take_text(struct pk_yaml_reader *y);
uint64_t pk_yaml_take_number(struct pk_yaml_reader *y, uint64_t limit);
bool pk_yaml_take_truth(struct pk_yaml_reader *y);

#endif
