/* response_files.h - "@FILE" on a command line stands for the words in FILE. */
#ifndef PK_CLI_RESPONSE_FILES_H
#define PK_CLI_RESPONSE_FILES_H

#include "cli/options.h"

/* Appends word, or what it stands for. With no such file, "@FILE" is a word like any other. */
struct pk_error *pk_expand_word(const char *word, pk_word_list *words, struct pk_arena *arena);

#endif
