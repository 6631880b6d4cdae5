/* output.h - an output file that changes all at once or not at all; see os/draft.h. */
#ifndef PK_IO_OUTPUT_H
#define PK_IO_OUTPUT_H

#include "base/error.h"
#include "io/sink.h"
#include "os/draft.h"

struct pk_output {
    struct pk_sink sink;
    const char *path; /* borrowed */
    struct pk_draft draft;
    bool is_durable; /* set it after opening if no other copy of the old content exists */
};

struct pk_error *pk_output_open(struct pk_output *output, const char *path);
bool pk_output_is_terminal(const struct pk_output *output);

/* Publishes the output if err is NULL, else discards it. Returns err, or its own failure. */
struct pk_error *pk_output_close(struct pk_output *output, struct pk_error *err);

#endif
