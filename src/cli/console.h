/* console.h - what goes to standard error: errors, warnings, and progress on a terminal. */
#ifndef PK_CLI_CONSOLE_H
#define PK_CLI_CONSOLE_H

#include "base/error.h"

struct pk_console {
    struct pk_listener listener;
    const char *error_prefix;
    const char *activity, *unit; /* of progress */
    bool has_standard_input;     /* an input has claimed it, and it can be read only once */
    double next_progress_seconds;
    int progress_width; /* of the line now on the screen; 0 if none */
};

/* Prints one line. Paths and names are users' text, so what a terminal would obey is escaped. */
void pk_print_message(const char *prefix, const char *label, struct pk_text message);

void pk_console_init(struct pk_console *console);
void pk_console_clear_progress(struct pk_console *console);

/* Prints and frees err, if there is one. Returns the exit status. */
int pk_console_finish(struct pk_console *console, struct pk_error *err);

#endif
