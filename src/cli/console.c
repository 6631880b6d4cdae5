#include "cli/console.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define QUIET_SECONDS 0.3 /* a job that is done by then shows no progress */
#define REDRAW_SECONDS 0.1

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void pk_console_clear_progress(struct pk_console *console)
{
    if (console->progress_width > 0)
        fprintf(stderr, "\r%*s\r", console->progress_width, "");
    console->progress_width = 0;
}

static void show_progress(void *context, size_t done, size_t total)
{
    struct pk_console *console = context;
    double now = seconds_now();
    if (now < console->next_progress_seconds)
        return;
    console->next_progress_seconds = now + REDRAW_SECONDS;
    int width = total ? fprintf(stderr, "\r%s: %zu of %zu %s (%zu%%)", console->activity, done,
                                total, console->unit, done * 100 / total)
                      : fprintf(stderr, "\r%s: %zu %s", console->activity, done, console->unit);
    console->progress_width = width - 1;
}

static void show_note(void *context, enum pk_note_kind kind, const char *message)
{
    pk_console_clear_progress(context);
    fprintf(stderr, "%s%s\n", kind == PK_NOTE_WARNING ? "warning: " : "", message);
}

void pk_console_init(struct pk_console *console)
{
    *console = (struct pk_console){
        .listener = {show_note, isatty(STDERR_FILENO) ? show_progress : NULL, console},
        .error_prefix = "",
        .activity = "merging",
        .unit = "inputs",
        .next_progress_seconds = seconds_now() + QUIET_SECONDS,
    };
}

int pk_console_finish(struct pk_console *console, struct pk_error *err)
{
    pk_console_clear_progress(console);
    if (!err)
        return EXIT_SUCCESS;
    fprintf(stderr, "%serror: %s\n", console->error_prefix, err->message);
    pk_error_free(err);
    return EXIT_FAILURE;
}
