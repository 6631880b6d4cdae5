/* collect_verdict.c - a collect succeeds only if no count is known to be missing. */
#include "cli/collect_job.h"
#include "collect/count.h"
#include "collect/journal.h"

static bool has_changed(const char *path, const struct stat *before)
{
    struct stat now;
    return stat(path, &now) == 0 && !pk_is_unchanged(before, &now);
}

/* Another collector of this directory and output may have been the one to add the files. */
static bool command_added_something(const struct pk_collect_job *job)
{
    const struct pk_collector *collector = &job->collector;
    return collector->ncommits != job->ncommits ||
           (has_changed(collector->options.directory, &job->directory) &&
            has_changed(collector->options.output, &job->output));
}

/* What makes the output, or a report of the command's, less than the whole. */
static struct pk_error *find_shortfall(const struct pk_collect_job *job)
{
    const struct pk_collector *collector = &job->collector;
    const struct pk_leftovers *left = &collector->left;
    const char *directory = collector->options.directory;
    bool has_added = job->command ? command_added_something(job) : collector->ncommits > 0;
    bool takes_part = job->failure_mode == PK_FAIL_IF_ALL_ARE_BAD && has_added;
    if (collector->ndamaged && !takes_part)
        return pk_errorf(PK_ERR_MALFORMED,
                         "%s/" PK_DAMAGED_NAME ": %" PRIu64 " raw profiles were set aside, so the "
                         "output lacks their counts%s",
                         directory, collector->ndamaged,
                         has_added && job->failure_mode == PK_FAIL_IF_ANY_IS_BAD
                             ? "; --failure-mode=all accepts that"
                             : "");
    uint64_t nempty = left->nempty + collector->nempty_deleted;
    if (collector->was_full && nempty && !takes_part)
        return pk_errorf(PK_ERR_IO,
                         "%s: the disk was full and %" PRIu64
                         " raw profiles are empty, so the output lacks their counts",
                         directory, nempty);
    if (job->command && !has_added && left->nbusy)
        return pk_errorf(PK_ERR_IO,
                         "%s: nothing was collected, since the command's raw profiles are still "
                         "being written; collect again when their processes have ended",
                         directory);
    if (job->command && !has_added)
        return pk_errorf(
            PK_ERR_IO,
            "%s: the command wrote no raw profile here; either it is not instrumented, or it "
            "sets LLVM_PROFILE_FILE to another directory, which is then the one to collect",
            directory);
    if (job->command && left->other_merge)
        return pk_errorf(PK_ERR_CONFLICT,
                         "%s: the command seems to have merged raw profiles itself, without those "
                         "that were collected; make its report afterwards, from %s",
                         left->other_merge, collector->options.output);
    return NULL;
}

struct pk_error *pk_judge_collect_job(struct pk_collect_job *job)
{
    struct pk_collector *collector = &job->collector;
    const struct pk_leftovers *left = &collector->left;
    pk_notef(job->listener, PK_NOTE_REMARK,
             "raw profiles: %" PRIu64 " collected (%.1f MiB), %" PRIu64
             " set aside, %zu still being written",
             collector->ncounted, (double)collector->ncounted_bytes / (1 << 20),
             collector->ndamaged, left->nbusy + collector->nwaiting);
    struct pk_error *err = pk_look_for_loss(collector);
    if (err)
        return err;
    const struct pk_error *failure = collector->loss ? collector->loss : collector->deferral;
    if (failure)
        return pk_errorf(failure->kind, "%s", failure->message);
    if (left->refusal)
        return pk_errorf(PK_ERR_IO, "%s, so it was left", left->refusal->message);
    if (left->nunknown)
        return pk_errorf(PK_ERR_IO,
                         "%s: %zu raw profiles were left, since they cannot be read or their "
                         "writers cannot be seen; for another user's files, those on a network, "
                         "hard links on an overlay or a full overlay, give --idle",
                         collector->options.directory, left->nunknown);
    err = find_shortfall(job);
    if (!err || job->failure_mode != PK_FAIL_NEVER)
        return err;
    pk_notef(job->listener, PK_NOTE_WARNING, "%s", err->message);
    pk_error_free(err);
    return NULL;
}
