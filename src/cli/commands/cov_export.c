/* cov_export.c - the cov export command. */
#include "cli/coverage.h"
#include "view/coverage/export.h"

struct export_args {
    struct pk_cov_args shared;
    struct pk_cov_export export;
    const char *output, *release;
};

#define ARG(member) PK_OPT_MEMBER(struct export_args, member)

static const struct export_args defaults = {.shared = PK_DEFAULT_COV_ARGS,
                                            .export.unifies_branches = true};

static const struct pk_option options[] = {
    PK_COV_OPTIONS,
    {"output", "FILE", .letter = 'o', ARG(output), .help = "Write to FILE (default: -)."},
    PK_COV_FORMAT_OPTION(false),
    PK_COV_SUMMARY_OPTION(false),
    {"skip-functions", ARG(export.skips_functions), .help = "Leave out the list of functions."},
    {"skip-expansions", ARG(export.skips_expansions), .help = "Leave macros' regions out of JSON."},
    {"skip-branches", ARG(export.skips_branches), .help = "Leave branches out of lcov."},
    {"skip-mcdc", ARG(export.skips_decisions),
     .help = "Leave MC/DC out of lcov, for a reader that refuses it."},
    {"unify-instantiations", ARG(export.unifies_branches),
     .help = "With --totals=llvm, add up the branches of instantiations in lcov (default: true)."},
    {"llvm", "N", ARG(release),
     .help = "Write the JSON version of LLVM release N (default: PROFKIT_LLVM, or else 22)."},
    PK_COV_STYLE_OPTIONS(true),
    PK_COV_FILTER_OPTIONS(true),
    {0},
};

static struct pk_error *put_cobertura(struct pk_cov_job *job, struct pk_output *output)
{
    const struct export_args *args = (const void *)job->args;
    struct pk_cov_style style = pk_cov_style_of(job, false);
    style.root = style.root ? style.root : job->directory;
    style.has_column[PK_FUNCTIONS] = !args->export.skips_functions;
    struct pk_error *err = args->export.skips_functions ? NULL : pk_name_functions(job, false);
    return err ? err : pk_put_cobertura(&output->sink, job->asked, &style, job->time.tv_sec);
}

static struct pk_error *put(struct pk_cov_job *job, struct pk_output *output)
{
    struct pk_cov_export export = ((const struct export_args *)job->args)->export;
    bool is_json = job->args->format != PK_COV_LCOV;
    export.changes = job->changes;
    struct pk_error *err = NULL;
    if (pk_export_has_functions(&export))
        err = pk_name_functions(job, is_json && job->options.rule == PK_RULE_LLVM);
    return err ? err
               : (is_json ? pk_put_coverage_json : pk_put_lcov)(&output->sink, job->asked, &export);
}

static struct pk_error *write_export(struct pk_cov_job *job)
{
    int format = job->args->format;
    if (format == PK_COV_MARKDOWN)
        return pk_write_cov_output(job, pk_put_markdown_report);
    struct pk_error *err =
        pk_write_cov_output(job, format == PK_COV_COBERTURA ? put_cobertura : put);
    if (!err && (format == PK_COV_LCOV || format == PK_COV_COBERTURA))
        pk_tell_changes(job);
    return err;
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    struct export_args args = *(const struct export_args *)parsed;
    if (args.shared.format == PK_COV_HTML)
        return pk_errorf(
            PK_ERR_USAGE,
            "coverage data can only be exported as textual JSON or an lcov tracefile.");
    struct pk_error *err =
        pk_chosen_release(pk_if_given(args.release), invocation->program, &args.export.release);
    if (!args.export.release)
        args.export.release = PK_ORACLE_RELEASE;
    args.export.is_summary = args.shared.is_summary;
    args.shared.names_functions =
        pk_export_has_functions(&args.export) && args.shared.format != PK_COV_MARKDOWN;
    return err ? err : pk_run_cov_job(&args.shared, invocation, true, write_export);
}

const struct pk_command pk_cov_export_command = {
    .name = "export",
    .operands = PK_COV_OPERANDS,
    .summary = "Write coverage as JSON, lcov, Cobertura or Markdown.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .max_noperands = SIZE_MAX,
    .run = run,
};
