/* verdict.c - a collect succeeds only if no count is known to be missing. */
#include "collect/count.h"
#include "collect/job.h"
#include "collect/journal.h"

static bool has_changed(const char *path, const struct pk_status *before)
{
    struct pk_status now;
    return pk_status_of(path, &now) == 0 && !pk_is_unchanged(before, &now);
}

/* Another collector of this directory and output may have been the one to add the files. */
static bool command_added_something(const struct pk_collect_job *job)
{
    const struct pk_collector *collector = &job->collector;
    return collector->ncommits != job->ncommits ||
           (has_changed(collector->options.directory, &job->directory) &&
            has_changed(collector->options.output, &job->output));
}

/* Every cause is told. The first that fails the job is its error, and the others are warnings. */
struct verdict {
    const struct pk_collect_job *job;
    struct pk_error *err;
};

static void add_cause(struct verdict *verdict, bool fails, struct pk_error *cause)
{
    if (fails && !verdict->err) {
        verdict->err = cause;
        return;
    }
    pk_note_error(verdict->job->listener, NULL, cause);
    pk_error_free(cause);
}

/* These fail it in any mode. */
static void judge_failures(struct verdict *verdict)
{
    const struct pk_collector *collector = &verdict->job->collector;
    const struct pk_leftovers *left = &collector->left;
    const struct pk_error *const failures[] = {collector->loss, collector->deferral};
    for (size_t i = 0; i < PK_COUNT_OF(failures); i++)
        if (failures[i])
            add_cause(verdict, true, pk_error_from(failures[i], "%s", failures[i]->message));
    if (left->refusal)
        add_cause(verdict, true,
                  pk_errorf(PK_ERR_IO, "%s, so it was left", left->refusal->message));
    if (left->nunknown)
        add_cause(verdict, true,
                  pk_error_of(PK_ERR_IO, PK_CODE_UNSEEN_WRITERS,
                              "%s: %zu raw profiles were left, since they cannot be read or their "
                              "writers cannot be seen",
                              collector->options.directory, left->nunknown));
}

static void judge_bad_files(struct verdict *verdict)
{
    const struct pk_collect_job *job = verdict->job;
    const struct pk_collector *collector = &job->collector;
    const char *directory = collector->options.directory;
    bool has_added = job->command ? command_added_something(job) : collector->ncommits > 0;
    bool fails = job->failure_mode == PK_FAIL_IF_ANY_IS_BAD ||
                 (job->failure_mode == PK_FAIL_IF_ALL_ARE_BAD && !has_added);
    bool could_pass = fails && has_added && !verdict->err;
    if (collector->ndamaged)
        add_cause(verdict, fails,
                  pk_error_of(PK_ERR_MALFORMED, could_pass ? PK_CODE_FILES_SET_ASIDE : PK_NO_CODE,
                              "%s/" PK_DAMAGED_NAME ": %" PRIu64
                              " raw profiles were set aside, so the "
                              "output lacks their counts",
                              directory, collector->ndamaged));
    uint64_t nemptied = pk_collector_nemptied(collector);
    if (nemptied)
        add_cause(verdict, fails,
                  pk_errorf(PK_ERR_IO,
                            "%s: the disk was full and %" PRIu64
                            " raw profiles are empty, so the output lacks their counts",
                            directory, nemptied));
}

/* Whether another cause tells what became of the command's files. */
static bool has_uncounted_files(const struct pk_collect_job *job)
{
    const struct pk_collector *collector = &job->collector;
    return collector->ndamaged != job->ndamaged || pk_collector_nemptied(collector) ||
           collector->deferral || collector->left.refusal || collector->left.nunknown;
}

static void judge_command(struct verdict *verdict)
{
    const struct pk_collect_job *job = verdict->job;
    const struct pk_collector *collector = &job->collector;
    const struct pk_leftovers *left = &collector->left;
    const char *directory = collector->options.directory;
    bool has_added = command_added_something(job);
    bool fails = job->failure_mode != PK_FAIL_NEVER;
    if (!has_added && left->nbusy)
        add_cause(verdict, fails,
                  pk_errorf(PK_ERR_IO,
                            "%s: nothing was collected, since the command's raw profiles are still "
                            "being written; collect again when their processes have ended",
                            directory));
    else if (!has_added && !has_uncounted_files(job))
        add_cause(
            verdict, fails,
            pk_errorf(
                PK_ERR_IO,
                "%s: the command wrote no raw profile here; either it is not instrumented, or it "
                "sets LLVM_PROFILE_FILE to another directory, which is then the one to collect",
                directory));
    if (left->other_merge)
        add_cause(
            verdict, fails,
            pk_errorf(PK_ERR_CONFLICT,
                      "%s: the command seems to have merged raw profiles itself, without those "
                      "that were collected; make its report afterwards, from %s",
                      left->other_merge, collector->options.output));
}

struct pk_error *pk_judge_collect_job(struct pk_collect_job *job, struct pk_error *err)
{
    struct pk_collector *collector = &job->collector;
    bool has_finished = !err;
    if (has_finished) {
        pk_notef(job->listener, PK_NOTE_REMARK,
                 "raw profiles: %" PRIu64 " collected (%.1f MiB), %" PRIu64
                 " set aside, %zu still being written",
                 collector->ncounted, (double)collector->ncounted_bytes / (1 << 20),
                 collector->ndamaged, collector->left.nbusy + collector->nwaiting);
        err = pk_look_for_loss(collector);
    }
    struct verdict verdict = {.job = job, .err = err};
    judge_failures(&verdict);
    judge_bad_files(&verdict);
    if (has_finished && job->command)
        judge_command(&verdict);
    return verdict.err;
}
