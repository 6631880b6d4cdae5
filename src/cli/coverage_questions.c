/* coverage_questions.c - --patch, --without, --base, the markers and the gates. */
#include "cli/coverage.h"
#include "coverage/questions/markers.h"
#include "os/descriptors.h"
#include "view/coverage/answers.h"

enum { EXIT_UNDER = 2 };

static const char *const nouns[PK_NMEASURES] = {[PK_REGIONS] = "region",
                                                [PK_FUNCTIONS] = "function",
                                                [PK_LINES] = "line",
                                                [PK_BRANCHES] = "branch",
                                                [PK_CONDITIONS] = "MC/DC"};

static bool has_gate(const struct pk_cov_question_args *args)
{
    bool has_any = args->min_file_percent > 0;
    for (size_t i = 0; i < PK_NMEASURES; i++)
        has_any |= args->min_percents[i] > 0;
    return has_any;
}

static size_t count_dashes(const char *const *words, size_t nwords)
{
    size_t count = 0;
    for (size_t i = 0; i < nwords; i++)
        count += words[i] && strcmp(words[i], "-") == 0;
    return count;
}

static struct pk_error *check_args(const struct pk_cov_job *job)
{
    const struct pk_cov_question_args *args = &job->args->questions;
    const struct pk_invocation *invocation = job->invocation;
    for (size_t i = 0; i <= PK_NMEASURES; i++) {
        double percent = i < PK_NMEASURES ? args->min_percents[i] : args->min_file_percent;
        if (!(percent >= 0 && percent <= 100))
            return pk_errorf(PK_ERR_USAGE, "--fail-under takes a percentage from 0 to 100, not %g",
                             percent);
    }
    if (job->options.rule == PK_RULE_LLVM && (args->patch || args->base || args->without.count))
        return pk_errorf(PK_ERR_USAGE, "--patch, --without and --base ask about the lines of the "
                                       "source, so they need --totals=union");
    if (args->fails_if_lost && !args->base)
        return pk_errorf(PK_ERR_USAGE, "--fail-if-lost needs --base");
    const char *const paths[] = {args->patch, args->base, job->args->profile};
    size_t noperands =
        invocation->has_dashes ? invocation->noperands_before_dashes : invocation->operands->count;
    if (count_dashes(paths, PK_COUNT_OF(paths)) +
            count_dashes(args->without.items, args->without.count) +
            count_dashes(invocation->operands->items, noperands) >
        1)
        return pk_errorf(PK_ERR_USAGE, "-: standard input is named twice, but can be read once");
    return NULL;
}

/* Before the tests run, so that a mistake costs no time. */
struct pk_error *pk_read_questions(struct pk_cov_job *job)
{
    const struct pk_cov_question_args *args = &job->args->questions;
    struct pk_error *err = check_args(job);
    if (!err && args->patch)
        err = pk_patch_read(&job->patch, args->patch);
    if (!err && args->base)
        err = pk_tracefile_read(&job->base, args->base);
    return err;
}

/* A gate on something that was not measured would pass for ever. A patch may well have none. */
static struct pk_error *prepare_gates(struct pk_cov_job *job)
{
    const struct pk_cov_question_args *args = &job->args->questions;
    struct pk_error *err = pk_cov_overview_init(&job->gated, job->asked, false);
    struct pk_cov_overview whole = {0};
    const struct pk_cov_summary *total = &job->gated.table.total;
    for (size_t i = 0; !err && i < PK_NMEASURES; i++) {
        bool is_gated = args->min_percents[i] > 0 || (i == PK_LINES && args->min_file_percent > 0);
        if (!is_gated || total->of[i].total)
            continue;
        if (args->patch && !whole.table.rows) {
            err = pk_cov_overview_init(&whole, &job->coverage, false);
            total = &whole.table.total;
        }
        if (!err && !total->of[i].total)
            err = pk_errorf(
                PK_ERR_USAGE,
                "a gate asks for %s coverage, but the report's files have none to measure",
                nouns[i]);
    }
    pk_cov_overview_free(&whole);
    return err;
}

struct pk_error *pk_answer_questions(struct pk_cov_job *job)
{
    const struct pk_cov_question_args *args = &job->args->questions;
    struct pk_error *err = NULL;
    job->asked = args->patch ? &job->patched.coverage : &job->coverage;
    if (args->honours_markers && job->options.rule == PK_RULE_UNION &&
        !pk_is_llvm_cov(job->invocation->program))
        err = pk_cov_honour_markers(&job->coverage, pk_listener_of(job));
    if (!err && args->without.count)
        err = pk_take_others_away(job);
    if (!err && args->patch)
        err = pk_patched_init(&job->patched, &job->coverage, &job->patch, job->directory,
                              pk_listener_of(job));
    if (!err && args->patch && !job->asked->reported.count)
        pk_notef(pk_listener_of(job), PK_NOTE_REMARK, PK_SAY_NO_CODE_ADDED);
    if (!err && args->base) {
        job->changes = &job->found_changes;
        err = pk_cov_find_changes(&job->found_changes, &job->coverage, &job->base,
                                  args->patch ? &job->patched : NULL, job->directory);
        for (size_t i = 0; !err && args->fails_if_lost && i < job->changes->files.count; i++)
            if (job->changes->files.items[i].is_out_of_step)
                err = pk_errorf(PK_ERR_CONFLICT,
                                "%s: its code is on other lines than in %s, so what it lost is "
                                "unknown; give the diff from the base as --patch",
                                job->changes->files.items[i].file->path.data, args->base);
        if (job->has_sources) /* they say which files are of interest, and these are not among them
                               */
            job->found_changes.dropped.count = 0;
    }
    return err || !has_gate(args) ? err : prepare_gates(job);
}

static void fail_gate(const struct pk_cov_job *job)
{
    if (!*job->invocation->status) /* a command's own failure comes first */
        *job->invocation->status = EXIT_UNDER;
}

/* The figure gets more decimals where two could make it look like enough. */
static void apply_gate(const struct pk_cov_job *job, const char *path, size_t measure,
                       struct pk_cov_tally tally, double min_percent)
{
    double percent = tally.total ? (double)tally.covered * 100 / (double)tally.total : 100;
    if (percent >= min_percent)
        return;
    pk_note_about(pk_listener_of(job), PK_NOTE_REMARK, PK_NO_CODE, path,
                  "%s coverage%s, %.*f%% (%" PRIu64 " of %" PRIu64 "), is under %g%%",
                  nouns[measure], job->args->questions.patch ? " of the patch" : "",
                  percent + 0.005 < min_percent ? 2 : 5, percent, tally.covered, tally.total,
                  min_percent);
    fail_gate(job);
}

void pk_apply_gates(struct pk_cov_job *job)
{
    const struct pk_cov_question_args *args = &job->args->questions;
    const struct pk_cov_table *table = &job->gated.table;
    const struct pk_cov_style style = pk_cov_style_of(job, false);
    if (args->fails_if_lost && job->changes->nlines[PK_LOST]) {
        pk_notef(pk_listener_of(job), PK_NOTE_REMARK, "lines were lost since %s", args->base);
        fail_gate(job);
    }
    for (size_t i = 0; i < table->nrows; i++)
        apply_gate(job, pk_shown_path(&style, table->rows[i].path).data, PK_LINES,
                   table->rows[i].summary.of[PK_LINES], args->min_file_percent);
    for (size_t i = 0; i < PK_NMEASURES; i++)
        apply_gate(job, NULL, i, table->total.of[i], args->min_percents[i]);
}

void pk_tell_changes(const struct pk_cov_job *job)
{
    if (!job->changes)
        return;
    struct pk_sink sink = {.fd = PK_STANDARD_ERROR};
    const struct pk_cov_style style = pk_cov_style_of(job, false);
    pk_put_changes(&(struct pk_terminal){.sink = &sink, .width = SIZE_MAX}, &style, job->changes);
    pk_sink_flush(&sink);
    pk_sink_free(&sink);
}

struct pk_error *pk_put_markdown_report(struct pk_cov_job *job, struct pk_output *output)
{
    struct pk_cov_overview overview;
    struct pk_error *err = pk_cov_overview_init(&overview, job->asked, true);
    const struct pk_cov_style style = pk_cov_style_of(job, false);
    if (!err)
        pk_put_markdown(&output->sink, &style, &overview, job->asked != &job->coverage,
                        job->changes);
    pk_cov_overview_free(&overview);
    return err;
}
