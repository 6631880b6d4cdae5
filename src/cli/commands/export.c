/* export.c - the export command. */
#include "view/hot/export.h"
#include "cli/viewing.h"

enum format { FORMAT_PPROF, FORMAT_FOLDED };

struct export_args {
    struct pk_view_args view;
    int format;
};

static const struct export_args defaults = {PK_DEFAULT_VIEW_ARGS};

static const struct pk_choice formats[] = {
    {"pprof", FORMAT_PPROF, "For pprof (the default)."},
    {"folded", FORMAT_FOLDED, "Folded stacks, for speedscope and flamegraph.pl."},
    {0},
};

static const struct pk_option options[] = {
    {"format", "FORMAT", PK_OPT_MEMBER(struct export_args, format), .choices = formats,
     .help = "What to write."},
    PK_VIEW_OPTIONS,
    {0},
};

static struct pk_error *put(const void *parsed, const struct pk_invocation *invocation,
                            struct pk_viewed *viewed, struct pk_output *output)
{
    const struct export_args *args = parsed;
    uint64_t total = pk_outline_total(&viewed->outline).count;
    if (args->format == FORMAT_PPROF && pk_output_is_terminal(output))
        return pk_errorf(PK_ERR_USAGE, "pprof's format is not for the terminal; give -o FILE");
    if (args->format == FORMAT_PPROF && total > INT64_MAX)
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "%s: the total passes 2^63, which pprof cannot hold; scale it first, as "
                         "with merge --weighted-input=0.001,FILE",
                         viewed->title);
    if (!total)
        pk_notef(&invocation->console->listener, PK_NOTE_WARNING,
                 "%s: the profile is empty, and so is the export", viewed->title);
    return (args->format == FORMAT_PPROF ? pk_put_pprof : pk_put_folded)(&output->sink,
                                                                         &viewed->outline)
               ? NULL
               : pk_error_nomem();
}

static struct pk_error *run(const void *args, const struct pk_invocation *invocation)
{
    return pk_run_view(args, invocation, PK_NEEDS_BRANCHES | PK_NEEDS_SOURCES, put);
}

const struct pk_command pk_export_command = {
    .name = "export",
    .operands = "FILE|DIRECTORY...",
    .summary = "Write a profile for pprof or a flame graph viewer.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .max_noperands = SIZE_MAX,
    .run = run,
};
