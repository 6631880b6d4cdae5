#include "cli/console.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/advice.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "view/text/terminal.h"

#define QUIET_SECONDS 0.3 /* a job that is done by then shows no progress */
#define REDRAW_SECONDS 0.1

void pk_console_clear_progress(struct pk_console *console)
{
    if (console->progress_width > 0)
        fprintf(stderr, "\r%*s\r", console->progress_width, "");
    console->progress_width = 0;
}

static void show_progress(void *context, size_t done, size_t total)
{
    struct pk_console *console = context;
    double now = pk_seconds_now();
    if (now < console->next_progress_seconds)
        return;
    console->next_progress_seconds = now + REDRAW_SECONDS;
    int width = total ? fprintf(stderr, "\r%s: %zu of %zu %s (%zu%%)", console->activity, done,
                                total, console->unit, done * 100 / total)
                      : fprintf(stderr, "\r%s: %zu %s", console->activity, done, console->unit);
    console->progress_width = width - 1;
}

void pk_print_message(const char *prefix, const char *label, struct pk_text message)
{
    struct pk_sink line = PK_MEMORY_SINK;
    pk_put_visibly(&line, pk_text_of(prefix));
    pk_put_string(&line, label);
    pk_put_visibly(&line, message);
    pk_put_byte(&line, '\n');
    if (line.errnum)
        fputs("error: out of memory\n", stderr);
    else
        fwrite(line.buffer, 1, line.used, stderr);
    pk_sink_free(&line);
}

static void print_with_advice(const char *prefix, const char *label, const char *message,
                              enum pk_message_code code)
{
    struct pk_sink text = PK_MEMORY_SINK;
    pk_put_string(&text, message);
    pk_put_string(&text, pk_advice_for(&pk_option_advice, code));
    pk_print_message(prefix, label,
                     text.errnum ? pk_text_of(message)
                                 : (struct pk_text){(const char *)text.buffer, text.used});
    pk_sink_free(&text);
}

static void show_note(void *context, const struct pk_note *note)
{
    pk_console_clear_progress(context);
    print_with_advice("", note->level == PK_NOTE_WARNING ? "warning: " : "", note->message,
                      note->code);
}

void pk_console_init(struct pk_console *console)
{
    *console = (struct pk_console){
        .listener = {show_note, pk_is_terminal(PK_STANDARD_ERROR) ? show_progress : NULL, console},
        .error_prefix = "",
        .activity = "merging",
        .unit = "inputs",
        .next_progress_seconds = pk_seconds_now() + QUIET_SECONDS,
    };
}

int pk_console_finish(struct pk_console *console, struct pk_error *err)
{
    pk_console_clear_progress(console);
    if (!err)
        return EXIT_SUCCESS;
    print_with_advice(console->error_prefix, "error: ", err->message, err->code);
    pk_error_free(err);
    return EXIT_FAILURE;
}
