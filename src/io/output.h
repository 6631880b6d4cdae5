/*
 * output.h - an output file that changes all at once or not at all.
 *
 * A regular file is written under no name, and named and renamed only when complete, so a failed
 * write or a kill leaves the old file whole and nothing beside it. Pipes, devices and "-" are
 * written directly.
 */
#ifndef PK_IO_OUTPUT_H
#define PK_IO_OUTPUT_H

#include "base/error.h"
#include "io/sink.h"

struct pk_output {
    struct pk_sink sink;
    const char *path; /* borrowed */
    char *target;     /* path with links followed; NULL when writing directly */
    bool is_on_disk;  /* and not in memory, until it is published */
    bool is_durable;  /* set it after opening if no other copy of the old content exists */
};

struct pk_error *pk_output_open(struct pk_output *output, const char *path);
bool pk_output_is_terminal(const struct pk_output *output);

/* Publishes the output if err is NULL, else discards it. Returns err, or its own failure. */
struct pk_error *pk_output_close(struct pk_output *output, struct pk_error *err);

/* The absolute path of the file that writing to path makes. The caller frees it. Sets errno. */
char *pk_absolute_target(const char *path);

#endif
