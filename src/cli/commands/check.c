/* check.c - the check command. */
#include "cli/advice.h"
#include "cli/command.h"
#include "cli/fitting.h"
#include "cli/loading.h"
#include "view/check_report.h"

struct check_args {
    const char *output;
    struct pk_fit_args fit;
    struct pk_input_args input;
    bool context_sensitive, json, is_quiet, is_strict;
};

static const struct check_args defaults = {.output = "-", .fit = PK_DEFAULT_FIT_ARGS};

#define ARG(member) PK_OPT_MEMBER(struct check_args, member)

static const struct pk_option options[] = {
    {"output", "FILE", .letter = 'o', ARG(output),
     .help = "Write to FILE (default: standard output)."},
    {"json", ARG(json), .help = "Write JSON."},
    {"quiet", .letter = 'q', ARG(is_quiet), .help = "Leave out files with nothing to remark on."},
    {"strict", ARG(is_strict),
     .help = "Also fail for files that are empty, saturated, incomplete or cannot merge."},
    {"binary", "BINARY", ARG(fit.binaries),
     .help = "Say instead how much of the profile a compiler will apply to the source of BINARY. "
             "Repeat it for libraries."},
    {"fail-under", "PERCENT", ARG(fit.min_percent),
     .help = "For --binary: exit with status 2 if that is less than PERCENT."},
    {"cs", ARG(context_sensitive),
     .help = "For --binary: check the context-sensitive records of an IR profile instead."},
    PK_FIT_LIST_OPTIONS(ARG),
    PK_INPUT_OPTIONS(ARG),
    {0},
};

static struct pk_error *report(const struct check_args *args,
                               const struct pk_invocation *invocation, const struct pk_check *check)
{
    struct pk_output output;
    struct pk_error *err = pk_output_open(&output, args->output);
    if (err)
        return err;
    (args->json ? pk_put_check_as_json : pk_put_check)(&output.sink, check, args->is_quiet);
    struct pk_check_totals totals = pk_check_totals_of(check);
    *invocation->status = totals.nbad || (args->is_strict && totals.nwith_remarks);
    return pk_output_close(&output, NULL);
}

static struct pk_error *check_fit(const struct check_args *args,
                                  const struct pk_invocation *invocation)
{
    const struct pk_view_args reading = {
        .input = args->input,
        .outlining = {.context_sensitive = args->context_sensitive},
        .will_be_named = true};
    struct pk_viewed viewed = {0};
    struct pk_fit fit = {0};
    struct pk_error *err = pk_view_operands(&viewed, &reading, invocation);
    struct pk_fit_report shown = {.profile = viewed.title,
                                  .max_nrows = pk_fit_nrows(&args->fit, args->json)};
    if (!err)
        err = pk_fit_by_args(&args->fit, args->input.nthreads, &viewed.outline, &fit, &shown);
    if (!err && !(args->is_quiet && !args->json && !fit.lost))
        err = pk_write_fit(args->output, "check", &shown, args->json, args->fit.width);
    if (!err)
        pk_gate_fit(&fit, args->fit.min_percent, invocation);
    pk_fit_free(&fit);
    pk_viewed_free(&viewed);
    return err;
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct check_args *args = parsed;
    struct pk_error *err = pk_check_percent(args->fit.min_percent);
    if (err || pk_count_given(&args->fit.binaries))
        return err ? err : check_fit(args, invocation);
    if (args->fit.min_percent > 0)
        return pk_errorf(PK_ERR_USAGE,
                         "--fail-under needs the binary to check against, as --binary");
    struct pk_inputs inputs = {0};
    err = pk_list_inputs(&args->input, invocation, &inputs);
    if (!err)
        err = pk_inputs_report_spool(&inputs, &invocation->console->listener);

    if (!err)
        err = pk_guard_inputs(&inputs, args->output);
    struct pk_check_options how = {PK_DEFAULT_LOAD_OPTIONS, &pk_option_advice};
    struct pk_check check = {0};
    if (!err && !(err = pk_take_input_args(&args->input, invocation, &how.loading)) &&
        !(err = pk_check(&check, &inputs, &how)))
        err = report(args, invocation, &check);
    pk_check_free(&check);
    pk_correlator_free(how.loading.correlator);
    pk_inputs_free(&inputs);
    return err;
}

const struct pk_command pk_check_command = {
    .name = "check",
    .operands = "FILE|DIRECTORY...",
    .summary = "Say what each profile or recording is, and whether it is sound, or fits a binary.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .max_noperands = SIZE_MAX,
    .run = run,
};
