/* guard.h - keeping -o from replacing a file that the command reads. */
#ifndef PK_CLI_GUARD_H
#define PK_CLI_GUARD_H

#include "cli/options.h"
#include "input/inputs.h"

/* Each of these is an error if writing to output would replace what it is given. */
struct pk_error *pk_guard_paths(const char *const *paths, size_t npaths, const char *output);
struct pk_error *pk_guard_inputs(const struct pk_inputs *inputs, const char *output);

/* For every option whose value is a file to read, and for the files that a binary may lead to. */
struct pk_error *pk_guard_options(const struct pk_option *options, const void *args,
                                  const char *output);

/* The value of -o. */
const char *pk_output_option(const struct pk_option *options, const void *args);

#endif
