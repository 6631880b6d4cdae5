/* describe.h - the option tables as JSON, from which the build makes man pages and completions. */
#ifndef PK_CLI_DESCRIBE_H
#define PK_CLI_DESCRIBE_H

#include "cli/command.h"

struct pk_error *pk_describe_commands(const struct pk_command *const *commands, size_t ncommands);

#endif
