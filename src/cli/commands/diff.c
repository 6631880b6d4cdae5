/* diff.c - the diff command. */
#include "view/hot/diff.h"
#include "cli/fitting.h"
#include "cli/sample_options.h"

struct diff_args {
    const char *output;
    struct pk_fit_args fit;
    struct pk_sample_args sample;
    struct pk_input_args input;
    bool json, context_sensitive;
};

static const struct diff_args defaults = {.output = "-",
                                          .fit = PK_DEFAULT_FIT_ARGS,
                                          .sample = PK_DEFAULT_SAMPLE_ARGS,
                                          .input = PK_DEFAULT_INPUT_ARGS};

#define ARG(member) PK_OPT_MEMBER(struct diff_args, member)

static const struct pk_option options[] = {
    {"output", "FILE", .letter = 'o', ARG(output),
     .help = "Write to FILE (default: standard output)."},
    {"json", ARG(json), .help = "Write JSON."},
    PK_FIT_LIST_OPTIONS(ARG),
    {"binary", "BINARY", ARG(fit.binaries),
     .help = "Also say how much of OLD fits the source of BINARY. Repeat it for libraries."},
    {"fail-under", "PERCENT", ARG(fit.min_percent),
     .help = "Exit with status 2 if the similarity is below PERCENT."},
    {"cs", ARG(context_sensitive),
     .help = "Compare the context-sensitive records of IR profiles instead."},
    PK_PAIR_OPTIONS(ARG),
    PK_SAMPLE_OPTIONS(ARG),
    {0},
};

static struct pk_error *report(const struct diff_args *args, const struct pk_pair *pair,
                               const struct pk_diff *diff, const struct pk_fit_report *fit)
{
    size_t max_nrows = pk_fit_nrows(&args->fit, args->json);
    struct pk_output output;
    struct pk_error *err = pk_output_open(&output, args->output);
    if (err)
        return err;
    const struct pk_terminal terminal = pk_terminal_of(&output, args->fit.width);
    if (args->json)
        pk_put_diff_as_json(&output.sink, pair, diff, fit, max_nrows);
    else if (!pk_put_diff(&terminal, pair, diff, fit, max_nrows))
        err = pk_error_nomem();
    return pk_output_close(&output, err);
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct diff_args *args = parsed;
    struct pk_error *err = pk_check_percent(args->fit.min_percent);
    if (err)
        return err;
    const struct pk_listener *listener = &invocation->console->listener;
    struct pk_load_options loading = PK_DEFAULT_LOAD_OPTIONS;
    loading.reading = pk_sample_read_options_of(&args->sample);
    struct pk_pair pair;
    struct pk_diff diff = {0};
    struct pk_outline old = {0};
    struct pk_fit fit = {0};
    bool has_fit = pk_count_given(&args->fit.binaries);
    err = pk_load_pair(&args->input, invocation, loading, NULL, &pair);
    struct pk_fit_report shown = {.profile = pair.paths[0],
                                  .max_nrows = pk_fit_nrows(&args->fit, args->json)};
    const struct pk_outline_options outlining = {.context_sensitive = args->context_sensitive,
                                                 .ignores_heap = true,
                                                 .nthreads = args->input.nthreads};
    if (!err && has_fit && !(err = pk_outline_init(&old, pair.sides[0], outlining)))
        err = pk_fit_by_args(&args->fit, args->input.nthreads, &old, &fit, &shown);
    if (!err)
        err = pk_diff(&pair, outlining, has_fit ? &fit : NULL, listener, &diff);
    if (!err)
        err = report(args, &pair, &diff, has_fit ? &shown : NULL);
    if (!err && pk_similarity_percent(&diff) < args->fit.min_percent) {
        pk_notef(listener, PK_NOTE_REMARK, "the similarity, %.3f%%, is under %g%%",
                 pk_similarity_percent(&diff), args->fit.min_percent);
        *invocation->status = PK_EXIT_UNDER_THE_GATE;
    }
    pk_diff_free(&diff);
    pk_fit_free(&fit);
    pk_outline_free(&old);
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
