/* cov_report.c - the cov report command. */
#include "cli/coverage.h"
#include "view/coverage/report.h"

struct report_args {
    struct pk_cov_args shared;
    const char *output;
    bool has_functions;
};

#define ARG(member) PK_OPT_MEMBER(struct report_args, member)

static const struct report_args defaults = {.shared = PK_DEFAULT_COV_ARGS};

static const struct pk_option options[] = {
    PK_COV_OPTIONS,
    {"output", "FILE", .letter = 'o', ARG(output), .help = "Write to FILE (default: -)."},
    {"show-functions", ARG(has_functions), .help = "Give a row to each function of the sources."},
    PK_COV_STYLE_OPTIONS(false),
    PK_COV_FORMAT_OPTION(true),
    PK_COV_FILTER_OPTIONS(true),
    PK_COV_SUMMARY_OPTION(true),
    {0},
};

static struct pk_error *put(struct pk_cov_job *job, struct pk_sink *sink)
{
    const struct report_args *args = (const void *)job->args;
    const struct pk_cov_style style =
        pk_cov_style_of(job, strcmp(job->invocation->output, "-") == 0);
    return (args->has_functions ? pk_put_function_report : pk_put_file_report)(sink, &job->coverage,
                                                                               &style);
}

static struct pk_error *write_report(struct pk_cov_job *job)
{
    const struct report_args *args = (const void *)job->args;
    if (args->has_functions && !job->has_sources && job->options.rule == PK_RULE_LLVM)
        return pk_errorf(PK_ERR_USAGE,
                         "source files must be specified when -show-functions=true is specified");
    struct pk_error *err = args->has_functions ? pk_name_functions(job, false) : NULL;
    if (!err && args->has_functions)
        err = pk_run_demangler(job);
    return err ? err : pk_write_cov_output(job, put);
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct pk_cov_args *args = parsed;
    if (args->format == PK_COV_HTML)
        return pk_errorf(PK_ERR_USAGE, "HTML output for summary reports is not yet supported. The "
                                       "index that 'show' writes has the same figures");

    struct pk_error *err = pk_refuse_export_format(args);
    return err ? err : pk_run_cov_job(args, invocation, true, write_report);
}

const struct pk_command pk_cov_report_command = {
    .name = "report",
    .operands = PK_COV_OPERANDS,
    .summary = "Print how much of each source file is covered.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .max_noperands = SIZE_MAX,
    .run = run,
};
