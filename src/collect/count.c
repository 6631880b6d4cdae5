#include "collect/count.h"

#include <errno.h>

#include "collect/checks.h"
#include "collect/conflicts.h"
#include "collect/journal.h"

struct refused {
    const char *path;
    struct pk_error *fault;
};

struct count {
    struct pk_collector *collector;
    const struct pk_intake *intake;
    struct pk_replacement output;
    PK_VEC(struct refused) refused;
    struct pk_listener listener; /* passes notes on, without the names that will be gone */
};

struct pk_error *pk_look_for_loss(struct pk_collector *collector)
{
    const char *output = collector->options.output;
    if (!collector->written.used || collector->loss)
        return NULL;
    struct pk_status status;
    struct pk_error *err = pk_look_at(output, &status);
    if (err || pk_is_unchanged(&collector->written_status, &status))
        return err;
    struct pk_text written = {(const char *)collector->written.buffer, collector->written.used};
    bool has_all;
    err = pk_output_has_all(output, written, &has_all);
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

static void pass_note(void *context, const struct pk_note *note)
{
    const struct count *count = context;
    pk_note_about(count->collector->options.loading.listener, note->level, note->code, NULL, "%s",
                  pk_spool_unhide(count->intake->spool, note->message));
}

static void pass_progress(void *context, size_t done, size_t total)
{
    const struct count *count = context;
    const struct pk_listener *listener = count->collector->options.loading.listener;
    if (listener && listener->progress)
        listener->progress(listener->context, done, total);
}

/* The first of the faults is the output's, whether or not there is one. */
static struct pk_error *merge_batch(const struct count *count, struct pk_error **faults,
                                    struct pk_profile *sum)
{
    const struct pk_spool *spool = count->intake->spool;
    bool has_output = count->output.old.nbytes > 0;
    struct pk_inputs inputs = {.kind = PK_KIND_INSTR};
    struct pk_error *err = NULL;
    if (has_output)
        err = pk_inputs_add(&inputs, pk_text_of(count->output.path));
    for (size_t i = 0; !err && i < spool->finished.count; i++)
        err = pk_inputs_add(&inputs, pk_text_of(spool->finished.items[i].path));
    bool has_lost_counts = false;
    struct pk_load_options loading = count->collector->options.loading;
    loading.kind = PK_KIND_INSTR;
    loading.target = &count->collector->options.saving.target;
    loading.failure_mode = PK_FAIL_IF_ANY_IS_BAD;
    loading.listener = &count->listener;
    loading.faults = faults + !has_output;
    loading.has_lost_counts = &has_lost_counts;
    if (!err)
        err = pk_profile_load(sum, &inputs, &loading);
    if (!err && has_lost_counts)
        err = pk_find_conflicts(&inputs, has_output, sum->instr, &loading);
    if (!err && has_lost_counts)
        err = pk_errorf(PK_ERR_CONFLICT, "%s: a function has two shapes, so nothing was added",
                        count->output.path);
    pk_inputs_free(&inputs);
    return err;
}

/* For text about a file that stays. One with a tag gets its name back as the round ends. */
static const char *as_left(const struct count *count, const char *text)
{
    struct pk_spool *spool = count->intake->spool;
    return spool->is_cramped ? pk_spool_unhide(spool, text) : text;
}

static void warn_of_left(const struct count *count, const struct pk_error *fault)
{
    pk_notef(count->collector->options.loading.listener, PK_NOTE_WARNING, "%s",
             as_left(count, fault->message));
}

/* A file that cannot be read, or whose binary cannot be found, may do better in a later round. */
static void defer(const struct count *count, const char *path, const struct pk_error *fault)
{
    struct pk_collector *collector = count->collector;
    warn_of_left(count, fault);
    if (!collector->deferral)
        collector->deferral =
            pk_error_from(fault, "%s was left for later, since it or its binary cannot be read",
                          as_left(count, path));
}

/* It takes over the faults that it keeps. */
static struct pk_error *leave_out_faulty(struct count *count, struct pk_error **faults)
{
    struct pk_spool *spool = count->intake->spool;
    if (faults[0]) {
        pk_note_error(&count->listener, NULL, faults[0]);
        return pk_errorf(faults[0]->kind, "%s cannot be read, so nothing was added",
                         count->output.path);
    }
    size_t nkept = 0;
    for (size_t i = 0; i < spool->finished.count; i++) {
        struct pk_spooled file = spool->finished.items[i];
        struct pk_error *fault = faults[i + 1];
        if (!fault) {
            spool->finished.items[nkept++] = file;
            continue;
        }
        spool->nbytes -= file.status.nbytes;
        if (fault->kind == PK_ERR_IO || fault->code == PK_CODE_NEEDS_CORRELATION) {
            defer(count, file.path, fault);
            continue;
        }
        if (pk_error_is_fatal(fault))
            return pk_error_from(fault, "%s", as_left(count, fault->message));
        if (!PK_VEC_PUSH(&count->refused, (struct refused){.path = file.path, .fault = fault}))
            return pk_error_nomem();
        faults[i + 1] = NULL;
    }
    spool->finished.count = nkept;
    return NULL;
}

static struct pk_error *commit(struct count *count, struct pk_profile *sum)
{
    struct pk_collector *collector = count->collector;
    struct pk_spool *spool = count->intake->spool;
    const struct pk_collect_options *options = &collector->options;
    struct pk_sink profile = PK_MEMORY_SINK;
    if (options->is_sparse)
        pk_instr_drop_unexecuted(sum->instr, options->saving.writing.nthreads);
    struct pk_error *err =
        pk_profile_encode(sum, &options->saving, count->output.path, &profile, &count->listener);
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

static bool has_any(struct pk_error *const *faults, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (faults[i])
            return true;
    return false;
}

/* A merge with a bad input fails, so it must then be done again without it. */
static struct pk_error *attempt(struct count *count, bool *goes_on)
{
    size_t nfaults = count->intake->spool->finished.count + 1;
    struct pk_error **faults = (struct pk_error **)calloc(nfaults, sizeof *faults);
    if (!faults)
        return pk_error_nomem();
    struct pk_profile *sum = pk_profile_new(NULL);
    struct pk_error *err = merge_batch(count, faults, sum);
    *goes_on = false;
    if (!err) {
        err = commit(count, sum);
    } else if (has_any(faults, nfaults) && !pk_error_is_fatal(err)) {
        pk_error_free(err);
        *goes_on = pk_intake_is_still(count->intake); /* or it may be a write in progress */
        err = *goes_on ? leave_out_faulty(count, faults) : NULL;
    }
    pk_profile_free(sum);
    for (size_t i = 0; i < nfaults; i++)
        pk_error_free(faults[i]);
    free((void *)faults);
    return err;
}

/* One warning says where the file is now, and why. */
static struct pk_error *set_aside(const struct count *count, struct refused file)
{
    struct pk_spool *spool = count->intake->spool;
    const char *moved;
    struct pk_error *err = pk_spool_set_aside(spool, file.path, &moved);
    if (err) {
        warn_of_left(count, file.fault);
        return err;
    }
    count->collector->ndamaged++;
    const char *cause = pk_error_text(file.fault, file.path);
    pk_notef(count->collector->options.loading.listener, PK_NOTE_WARNING,
             "%s: %s; set aside, and not counted", moved, pk_spool_unhide(spool, cause));
    return NULL;
}

struct pk_error *pk_count_spool(struct pk_collector *collector, const struct pk_intake *intake,
                                bool *lacks_room)
{
    struct pk_spool *spool = intake->spool;
    struct count count = {
        .collector = collector, .intake = intake, .output.path = collector->options.output};
    count.listener =
        (struct pk_listener){.note = pass_note, .progress = pass_progress, .context = &count};
    struct pk_error *err = pk_look_at(count.output.path, &count.output.old);
    if (!err)
        err = pk_look_for_loss(collector);
    for (bool goes_on = true; !err && goes_on && spool->finished.count;)
        err = attempt(&count, &goes_on);
    /* Only now may a full disk have room for the folder that these go to. */
    for (size_t i = 0; i < count.refused.count; i++) {
        if (!err)
            err = set_aside(&count, count.refused.items[i]);
        pk_error_free(count.refused.items[i].fault);
    }
    free(count.refused.items);
    *lacks_room = count.output.lacks_room;
    return err;
}
