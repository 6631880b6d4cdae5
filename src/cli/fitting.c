#include "cli/fitting.h"

#include "view/json/document.h"

struct pk_error *pk_check_percent(double percent)
{
    if (percent >= 0 && percent <= 100)
        return NULL;
    return pk_errorf(PK_ERR_USAGE, "--fail-under takes a percentage from 0 to 100, not %g",
                     percent);
}

struct pk_error *pk_fit_by_args(const struct pk_fit_args *args, unsigned nthreads,
                                const struct pk_outline *outline, struct pk_fit *fit,
                                struct pk_fit_report *report)
{
    report->fit = fit;
    report->outline = outline;
    report->binaries = args->binaries.items;
    report->nbinaries = args->binaries.count;
    if (!pk_outline_total(outline).count)
        return pk_errorf(PK_ERR_USAGE, "%s: it has no counts to hold against a binary",
                         report->profile);
    return pk_fit_binaries(fit, outline, report->binaries, report->nbinaries, nthreads);
}

struct pk_error *pk_write_fit(const char *path, const char *command,
                              const struct pk_fit_report *report, bool is_json, uint32_t width)
{
    struct pk_output output;
    struct pk_error *err = pk_output_open(&output, path);
    if (err)
        return err;
    const struct pk_terminal terminal = pk_terminal_of(&output, width);
    if (is_json) {
        struct pk_json json = pk_begin_document(&output.sink, command, report->outline->kind);
        pk_json_fit(&json, "fit", report);
        pk_end_document(&json);
    } else if (!pk_put_fit(&terminal, report)) {
        err = pk_error_nomem();
    }
    return pk_output_close(&output, err);
}

void pk_gate_fit(const struct pk_fit *fit, double min_percent,
                 const struct pk_invocation *invocation)
{
    if (pk_fit_percent(fit) >= min_percent)
        return;
    pk_notef(&invocation->console->listener, PK_NOTE_REMARK,
             "the share of the counts, %.1f%%, is under %g%%", pk_fit_percent(fit), min_percent);
    *invocation->status = PK_EXIT_UNDER_THE_GATE;
}
