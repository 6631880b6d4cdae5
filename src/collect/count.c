#include "collect/count.h"

#include <errno.h>

#include "collect/checks.h"
#include "collect/journal.h"

struct count {
    struct pk_collector *collector;
    const struct pk_intake *intake;
    struct pk_replacement output;
    PK_VEC(const char *) damaged;
};

struct pk_error *pk_look_for_loss(struct pk_collector *collector)
{
    const char *output = collector->options.output;
    if (!collector->written.used || collector->loss)
        return NULL;
    struct stat status = {0};
    if (stat(output, &status) != 0 && errno != ENOENT)
        return pk_error_errno(output, errno);
    if (pk_is_unchanged(&collector->written_status, &status))
        return NULL;
    struct pk_text written = {(const char *)collector->written.buffer, collector->written.used};
    bool has_all;
    struct pk_error *err = pk_output_has_all(output, written, &has_all);
    if (err)
        return err;
    collector->written_status = status;
    if (!has_all)
        collector->loss = pk_errorf(PK_ERR_CONFLICT,
                                    "%s: another program deleted or replaced the output, so counts "
                                    "that had been collected are lost",
                                    output);
    return NULL;
}

/* The first of the faults is the output's, whether or not there is one. */
static struct pk_error *merge_batch(const struct count *count, enum pk_error_kind *faults,
                                    struct pk_instr_merge **merge)
{
    const struct pk_spool *spool = count->intake->spool;
    bool has_output = count->output.old.st_size > 0;
    struct pk_inputs inputs = {.kind = PK_KIND_INSTR};
    struct pk_error *err = NULL;
    if (has_output)
        err = pk_inputs_add(&inputs, pk_text_of(count->output.path));
    for (size_t i = 0; !err && i < spool->finished.count; i++)
        err = pk_inputs_add(&inputs, pk_text_of(spool->finished.items[i].path));
    struct pk_instr_merge_options merging = count->collector->options.merging;
    merging.failure_mode = PK_FAIL_IF_ANY_IS_BAD;
    merging.faults = faults + !has_output;
    if (!err)
        err = pk_instr_merge(&inputs, &merging, merge);
    pk_inputs_free(&inputs);
    return err;
}

/* A file that cannot be read, or whose binary cannot be found, may do better in a later round. */
static struct pk_error *leave_out_faulty(struct count *count, const enum pk_error_kind *faults)
{
    struct pk_collector *collector = count->collector;
    struct pk_spool *spool = count->intake->spool;
    if (faults[0])
        return pk_errorf(faults[0], "%s cannot be read, so nothing was added", count->output.path);
    size_t nkept = 0;
    for (size_t i = 0; i < spool->finished.count; i++) {
        struct pk_spooled file = spool->finished.items[i];
        enum pk_error_kind fault = faults[i + 1];
        if (!fault) {
            spool->finished.items[nkept++] = file;
            continue;
        }
        spool->nbytes -= (uint64_t)file.status.st_size;
        if (fault != PK_ERR_IO && !PK_VEC_PUSH(&count->damaged, file.path))
            return pk_error_nomem();
        if (fault == PK_ERR_IO && !collector->deferral)
            collector->deferral = pk_errorf(
                fault, "%s was left for later, since it or its binary cannot be read", file.path);
    }
    spool->finished.count = nkept;
    return NULL;
}

static struct pk_error *commit(struct count *count, struct pk_instr_merge *merge)
{
    struct pk_collector *collector = count->collector;
    struct pk_spool *spool = count->intake->spool;
    const struct pk_collect_options *options = &collector->options;
    struct pk_sink profile = PK_MEMORY_SINK;
    struct pk_error *err =
        pk_instr_merge_finish(merge, NULL, options->is_sparse, options->merging.listener);
    if (!err)
        err = pk_instr_merge_write(merge, &profile);
    if (!err && profile.errnum)
        err = pk_error_nomem();
    count->output.content = (struct pk_text){(const char *)profile.buffer, profile.used};
    if (!err && pk_intake_is_still(count->intake))
        err = pk_commit(spool, &count->output);
    if (!count->output.is_done) {
        pk_sink_free(&profile);
        return err;
    }
    pk_sink_free(&collector->written);
    collector->written = profile;
    collector->written_status = count->output.made;
    collector->ncommits++;
    collector->ncounted += spool->finished.count;
    collector->ncounted_bytes += spool->nbytes;
    spool->finished.count = 0;
    return err;
}

static bool has_any(const enum pk_error_kind *faults, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (faults[i])
            return true;
    return false;
}

/* A merge says nothing of a fatal fault, nor of later ones. So damage waits for the next attempt.
 */
static void tell_fatal(const struct count *count, const struct pk_error *fault,
                       enum pk_error_kind *faults, size_t nfaults)
{
    pk_notef(count->collector->options.merging.listener, PK_NOTE_WARNING, "%s", fault->message);
    for (size_t i = 0; i < nfaults; i++)
        if (faults[i] != PK_ERR_IO)
            memset(&faults[i], 0, sizeof *faults);
}

/* A merge with a bad input fails, so it must then be done again without it. */
static struct pk_error *attempt(struct count *count, bool *goes_on)
{
    size_t nfaults = count->intake->spool->finished.count + 1;
    enum pk_error_kind *faults = calloc(nfaults, sizeof *faults);
    if (!faults)
        return pk_error_nomem();
    struct pk_instr_merge *merge = NULL;
    struct pk_error *err = merge_batch(count, faults, &merge);
    *goes_on = false;
    if (!err) {
        err = commit(count, merge);
    } else if (has_any(faults, nfaults) && (err->kind == PK_ERR_IO || !pk_error_is_fatal(err))) {
        if (pk_error_is_fatal(err))
            tell_fatal(count, err, faults, nfaults);
        pk_error_free(err);
        *goes_on = pk_intake_is_still(count->intake); /* or it may be a write in progress */
        err = *goes_on ? leave_out_faulty(count, faults) : NULL;
    }
    pk_instr_merge_free(merge);
    free(faults);
    return err;
}

struct pk_error *pk_count_spool(struct pk_collector *collector, const struct pk_intake *intake,
                                bool *lacks_room)
{
    struct pk_spool *spool = intake->spool;
    struct count count = {
        .collector = collector, .intake = intake, .output.path = collector->options.output};
    if (stat(count.output.path, &count.output.old) != 0 && errno != ENOENT)
        return pk_error_errno(count.output.path, errno);
    struct pk_error *err = pk_look_for_loss(collector);
    for (bool goes_on = true; !err && goes_on && spool->finished.count;)
        err = attempt(&count, &goes_on);
    /* Only now may a full disk have room for the folder that these go to. */
    for (size_t i = 0; !err && i < count.damaged.count; i++) {
        err =
            pk_spool_set_aside(spool, count.damaged.items[i], collector->options.merging.listener);
        collector->ndamaged += !err;
    }
    free((void *)count.damaged.items);
    *lacks_room = count.output.lacks_room;
    return err;
}
