#include "cli/viewing.h"

#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "cli/advice.h"

enum { MIN_WIDTH = 20 };

static struct pk_error *list_inputs(struct pk_viewed *viewed, const struct pk_view_args *args,
                                    const char *const *paths, size_t npaths)
{
    struct pk_error *err = NULL;
    for (size_t i = 0; !err && i < npaths; i++)
        err = pk_inputs_add(&viewed->inputs, pk_text_of(paths[i]));
    if (!err)
        err = pk_guard_inputs(&viewed->inputs, args->output);
    if (!err &&
        asprintf(&viewed->title, npaths > 1 ? "%s and %zu more" : "%s",
                 strcmp(paths[0], "-") == 0 ? "standard input" : paths[0], npaths - 1) < 0) {
        viewed->title = NULL;
        err = pk_error_nomem();
    }
    return err;
}

static struct pk_error *load(struct pk_viewed *viewed, const struct pk_view_args *args,
                             const struct pk_listener *listener)
{
    const struct pk_heap_options heap = {args->binaries.items, pk_count_given(&args->binaries),
                                         .thresholds = PK_DEFAULT_HEAP_THRESHOLDS};
    struct pk_load_options options = PK_LOAD_TO_LOOK;
    options.kind = (enum pk_kind)args->kind;
    options.merging.heap = &heap;
    options.merging.nthreads = args->nthreads;
    options.merging.listener = listener;
    struct pk_error *err =
        pk_open_correlator(&args->correlation, args->nthreads, &options.merging.correlator);
    viewed->is_loaded = !err;
    if (!err)
        err = pk_profile_load(&viewed->profile, &viewed->inputs, &options);
    pk_correlator_free(options.merging.correlator);
    for (size_t i = 0; !err && i < heap.nbinaries; i++)
        err = pk_profile_name_from(&viewed->profile, heap.binaries[i]);
    return err;
}

static void warn_of_nameless(const struct pk_outline *outline, const struct pk_listener *listener)
{
    size_t nnameless = 0;
    for (size_t i = 0; i < outline->functions.count; i++)
        nnameless += !outline->functions.items[i]->name;
    if (outline->family != PK_KIND_INSTR && nnameless > outline->functions.count / 2)
        pk_notef(listener, PK_NOTE_WARNING,
                 "the profile has only the MD5s of its functions' names; --profiled-binary finds "
                 "them");
}

struct pk_error *pk_view_files(struct pk_viewed *viewed, const struct pk_view_args *args,
                               const struct pk_invocation *invocation, const char *const *paths,
                               size_t npaths)
{
    struct pk_console *console = invocation->console;
    console->activity = "reading";
    struct pk_error *err = list_inputs(viewed, args, paths, npaths);
    if (!err)
        err = load(viewed, args, &console->listener);
    pk_console_clear_progress(console);
    if (err)
        return err;
    struct pk_error *fault = pk_outline_init(&viewed->outline, &viewed->profile, args->outlining);
    if (!fault && !args->binaries.count)
        warn_of_nameless(&viewed->outline, &console->listener);
    err = fault ? pk_error_from(fault, "%s: %s", viewed->title, fault->message) : NULL;
    pk_error_free(fault);
    return err;
}

void pk_viewed_free(struct pk_viewed *viewed)
{
    pk_outline_free(&viewed->outline);
    if (viewed->is_loaded)
        pk_profile_unload(&viewed->profile);
    pk_inputs_free(&viewed->inputs);
    free(viewed->title);
}

struct pk_error *pk_run_view(const struct pk_view_args *args,
                             const struct pk_invocation *invocation, bool with_lines,
                             pk_view_writer *put)
{
    struct pk_view_args reading = *args;
    reading.outlining.with_lines = with_lines;
    struct pk_viewed viewed = {0};
    struct pk_output output;
    struct pk_error *err = pk_view_files(&viewed, &reading, invocation, invocation->operands->items,
                                         invocation->operands->count);
    if (!err && !(err = pk_output_open(&output, args->output))) {
        signal(SIGPIPE, SIG_IGN);
        if (!(err = put(args, invocation, &viewed, &output)))
            pk_sink_flush(&output.sink);
        bool has_no_reader = !err && output.sink.errnum == EPIPE;
        err = pk_output_close(&output, err);
        if (has_no_reader) {
            pk_error_free(err);
            err = NULL;
        }
    }
    pk_viewed_free(&viewed);
    return err;
}

static bool locale_has_unicode(void)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    bool has_unicode = locale && strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;
    if (locale)
        freelocale(locale);
    return has_unicode;
}

struct pk_terminal pk_terminal_of(struct pk_output *output, uint32_t width)
{
    bool is_terminal = pk_output_is_terminal(output);
    const char *columns = getenv("COLUMNS");
    const char *term = getenv("TERM");
    uint64_t chosen = width;
    struct winsize size;
    if (!chosen && !(columns && pk_parse_decimal(pk_text_of(columns), &chosen)))
        chosen = ioctl(output->sink.fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
    return (struct pk_terminal){
        &output->sink, chosen ? (size_t)PK_MAX(chosen, MIN_WIDTH) : SIZE_MAX,
        is_terminal && !pk_if_given(getenv("NO_COLOR")) && !(term && strcmp(term, "dumb") == 0),
        locale_has_unicode(), &pk_option_advice};
}
