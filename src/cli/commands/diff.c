/* diff.c - the diff command. */
#include "view/hot/diff.h"
#include "cli/sample_options.h"
#include "cli/viewing.h"

enum { EXIT_TOO_DIFFERENT = 2, DEFAULT_NROWS = 10 };

#define NOT_GIVEN UINT64_MAX

struct diff_args {
    const char *output;
    double min_percent;
    uint64_t max_nrows;
    uint32_t width;
    struct pk_sample_args sample;
    struct pk_input_args input;
    bool json, context_sensitive;
};

static const struct diff_args defaults = {.output = "-",
                                          .max_nrows = NOT_GIVEN,
                                          .sample = PK_DEFAULT_SAMPLE_ARGS,
                                          .input = PK_DEFAULT_INPUT_ARGS};

#define ARG(member) PK_OPT_MEMBER(struct diff_args, member)

static const struct pk_option options[] = {
    {"output", "FILE", .letter = 'o', ARG(output),
     .help = "Write to FILE (default: standard output)."},
    {"json", ARG(json), .help = "Write JSON."},
    {"topn", "N", .letter = 'n', ARG(max_nrows),
     .help = "Cut each list to N functions, or not at all for 0 (default: 10; with --json, 0)."},
    {"width", "N", ARG(width), .help = "Fit N columns (default: COLUMNS, or the terminal's)."},
    {"fail-under", "PERCENT", ARG(min_percent),
     .help = "Exit with status 2 if the similarity is below PERCENT."},
    {"cs", ARG(context_sensitive),
     .help = "Compare the context-sensitive records of IR profiles instead."},
    PK_PAIR_OPTIONS(ARG),
    PK_SAMPLE_OPTIONS(ARG),
    {0},
};

static struct pk_error *report(const struct diff_args *args, const struct pk_pair *pair,
                               const struct pk_diff *diff)
{
    uint64_t max_nrows =
        args->max_nrows == NOT_GIVEN && !args->json ? DEFAULT_NROWS : args->max_nrows;
    struct pk_output output;
    struct pk_error *err = pk_output_open(&output, args->output);
    if (err)
        return err;
    max_nrows = max_nrows ? max_nrows : SIZE_MAX;
    const struct pk_terminal terminal = pk_terminal_of(&output, args->width);
    if (args->json)
        pk_put_diff_as_json(&output.sink, pair, diff, max_nrows);
    else if (!pk_put_diff(&terminal, pair, diff, max_nrows))
        err = pk_error_nomem();
    return pk_output_close(&output, err);
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct diff_args *args = parsed;
    if (!(args->min_percent >= 0 && args->min_percent <= 100))
        return pk_errorf(PK_ERR_USAGE, "--fail-under takes a percentage from 0 to 100, not %g",
                         args->min_percent);
    const struct pk_listener *listener = &invocation->console->listener;
    struct pk_load_options loading = PK_DEFAULT_LOAD_OPTIONS;
    loading.reading = pk_sample_read_options_of(&args->sample);
    struct pk_pair pair;
    struct pk_diff diff = {0};
    struct pk_error *err = pk_load_pair(&args->input, invocation, loading, NULL, &pair);
    if (!err)
        err = pk_diff(&pair, args->context_sensitive, listener, &diff);
    if (!err)
        err = report(args, &pair, &diff);
    if (!err && pk_similarity_percent(&diff) < args->min_percent) {
        pk_notef(listener, PK_NOTE_REMARK, "the similarity, %.3f%%, is under %g%%",
                 pk_similarity_percent(&diff), args->min_percent);
        *invocation->status = EXIT_TOO_DIFFERENT;
    }
    pk_diff_free(&diff);
    pk_pair_free(&pair);
    return err;
}

const struct pk_command pk_diff_command = {
    .name = "diff",
    .operands = "OLD NEW",
    .summary = "List the functions that make two profiles differ.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .min_noperands = 2,
    .max_noperands = 2,
    .run = run,
};
