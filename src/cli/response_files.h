/* response_files.h - "@FILE" on a command line stands for the words in FILE. */
#ifndef PK_CLI_RESPONSE_FILES_H
#define PK_CLI_RESPONSE_FILES_H

#include "cli/options.h"

/* A zeroed struct is an empty one. */
struct pk_command_line {
    pk_word_list words, response_files;
    struct pk_arena arena;
};

/* Appends word, or what it stands for. With no such file, "@FILE" is a word like any other. */
struct pk_error *pk_expand_word(const char *word, struct pk_command_line *line);
void pk_command_line_free(struct pk_command_line *line);

#endif
