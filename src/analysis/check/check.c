/* check.c - each file is read by itself, and then the sound ones are merged on trial. */
#include "analysis/check/check.h"

#include "base/threads.h"
#include "gen/perf/directory.h"
#include "gen/perf/magic.h"
#include "input/schedule.h"
#include "profile/reader.h"

enum { MAX_REMARKS = 5 }; /* for each file */

struct job {
    struct pk_check *check;
    struct pk_inputs *inputs;
    const struct pk_check_options *options;
    struct pk_reading_job reading;
    atomic_size_t ntaken;
    atomic_bool out_of_memory;
    struct pk_map by_path; /* findings, by the hash of that */
};

struct examiner {
    struct job *job;
    struct pk_arena *arena;
    struct pk_file_reader reader;
};

/* text, and then what would help. Never NULL. */
static const char *with_advice(struct job *job, struct pk_arena *arena, const char *text,
                               enum pk_message_code code)
{
    const char *advice = pk_advice_for(job->options->advice, code);
    size_t length = strlen(text), size = strlen(advice) + 1;
    char *joined = pk_arena_alloc(arena, length + size);
    if (!joined) {
        job->out_of_memory = true;
        return "";
    }
    memcpy(mempcpy(joined, text, length), advice, size);
    return joined;
}

static void remark_on(struct job *job, struct pk_arena *arena, struct pk_finding *finding,
                      enum pk_concern concern, const char *text, enum pk_message_code code)
{
    struct pk_remark **end = &finding->remarks;
    for (size_t count = 1; *end; end = &(*end)->next)
        if (count++ == MAX_REMARKS && concern != PK_CANNOT_MERGE)
            return;
    struct pk_remark added = {concern, with_advice(job, arena, text, code)};
    if (!(*end = pk_arena_copy(arena, &added, 1, sizeof added)))
        job->out_of_memory = true;
}

static void remark(struct examiner *e, struct pk_finding *finding, enum pk_concern concern,
                   const char *text)
{
    remark_on(e->job, e->arena, finding, concern, text, PK_NO_CODE);
}

static void judge_counts(struct examiner *e, struct pk_finding *finding, uint64_t largest,
                         uint64_t limit)
{
    if (!largest)
        remark(e, finding, PK_IS_EMPTY,
               finding->nfunctions ? "every count is 0; did the program run its instrumented code?"
                                   : "it has no functions");
    if (largest >= limit)
        remark(e, finding, PK_IS_SATURATED,
               "a count is held at the largest there is; were its weights too high?");
}

static void examine_counters(struct examiner *e, struct pk_finding *finding)
{
    const struct pk_instr_profile *profile = &e->reader.counters;
    finding->nfunctions = e->reader.heap.functions.count;
    uint64_t largest = finding->nfunctions > 0;
    for (size_t i = 0; i < profile->records.count; i++) {
        const struct pk_record *record = &profile->records.items[i];
        for (size_t j = 0; j < record->ncounts; j++)
            largest = PK_MAX(largest, pk_record_is_pseudo(record) ? 1 : record->counts[j]);
    }
    finding->nfunctions += profile->records.count;
    if (finding->identity.kind != PK_KIND_HEAP)
        finding->traits = pk_traits_of_instr(profile);
    judge_counts(e, finding, largest, PK_MAX_COUNT);
}

static void survey(const struct pk_node *node, uint64_t *count, uint64_t *largest)
{
    for (size_t i = 0; i < node->callees.count; i++) {
        const struct pk_node *callee = node->callees.items[i];
        *count += callee->samples.exist;
        *largest = PK_MAX(*largest, PK_MAX(callee->samples.total, callee->samples.head));
        survey(callee, count, largest);
    }
}

static void examine_samples(struct examiner *e, struct pk_finding *finding)
{
    finding->traits = pk_traits_of_samples(e->reader.samples);
    uint64_t largest = 0;
    survey(&e->reader.samples->root, &finding->nfunctions, &largest);
    judge_counts(e, finding, largest, UINT64_MAX);
}

static struct pk_error *examine(struct examiner *e, const struct pk_file *file,
                                struct pk_finding *finding)
{
    finding->identity = pk_identity_of(file);
    if (!file->size) {
        remark(e, finding, PK_IS_EMPTY,
               "it has no bytes; is its process still running, or was it killed?");
        return NULL;
    }
    enum pk_kind kind = pk_is_indexed(file) ? PK_KIND_HEAP : finding->identity.kind;
    struct pk_error *err = pk_read_strictly_as(&e->reader, file, kind);
    if (!err)
        (kind == PK_KIND_SAMPLE ? examine_samples : examine_counters)(e, finding);
    return err;
}

struct hearing {
    struct examiner *examiner;
    struct pk_finding *finding;
};

/* A recording's only warnings are of what perf lost, or did not finish. */
static void hear_of_loss(void *context, const struct pk_note *note)
{
    const struct hearing *hearing = context;
    remark_on(hearing->examiner->job, hearing->examiner->arena, hearing->finding, PK_IS_INCOMPLETE,
              note->text, note->code);
}

static struct pk_error *examine_recording(struct examiner *e, const struct pk_input *input,
                                          struct pk_finding *finding)
{
    const struct pk_listener listener = {hear_of_loss, .context = &(struct hearing){e, finding}};
    struct pk_error *err =
        pk_take_inventory(&finding->inventory, input->path, input->preloaded, &listener, e->arena);
    finding->identity.format = finding->inventory.form;
    if (!err && !finding->inventory.nsamples)
        remark(e, finding, PK_IS_EMPTY, "it has no samples");
    return err;
}

static void examine_input(struct examiner *e, size_t index)
{
    const struct pk_input *input = &e->job->inputs->list.items[index];
    struct pk_finding *finding = &e->job->check->findings[index];
    struct pk_file opened = {0};
    finding->path = input->path;
    /* A recording may outgrow memory, so it is not opened whole. */
    finding->is_recording =
        input->preloaded ? pk_starts_perf_data(input->preloaded->data, input->preloaded->size)
                         : input->nbytes && pk_is_perf_data(input->path);
    if (finding->is_recording)
        finding->fault = examine_recording(e, input, finding);
    else if (input->preloaded)
        finding->fault = examine(e, input->preloaded, finding);
    else if (!(finding->fault = pk_file_open(&opened, input->path)))
        finding->fault = examine(e, &opened, finding);
    pk_file_close(&opened);

    if (!finding->fault)
        return;
    finding->cause = with_advice(e->job, e->arena, pk_error_text(finding->fault, finding->path),
                                 finding->fault->code);
    if (finding->fault->kind == PK_ERR_NOMEM)
        e->job->out_of_memory = true;
}

static void work(void *context, unsigned thread)
{
    struct job *job = context;
    struct examiner e = {job, &job->check->arenas[thread]};
    if (!pk_file_reader_init(&e.reader, &job->reading))
        job->out_of_memory = true;
    e.reader.raw.max_footprint_nbytes /= job->check->narenas; /* one for each thread */
    for (size_t index; !job->out_of_memory && (index = job->ntaken++) < job->check->count;)
        examine_input(&e, index);
    pk_file_reader_free(&e.reader);
}

static struct pk_finding *finding_of(const struct job *job, const char *path)
{
    return path ? (struct pk_finding *)pk_map_get(&job->by_path, pk_hash_bytes(path, strlen(path)))
                : NULL;
}

static void hear(void *context, const struct pk_note *note)
{
    struct job *job = context;
    struct pk_finding *finding = finding_of(job, note->input);
    enum pk_concern concern = note->code == PK_CODE_OVERFLOW        ? PK_IS_SATURATED
                              : note->code == PK_CODE_UNLIKE_COUNTS ? PK_CANNOT_MERGE
                                                                    : PK_MERGES_WITH_A_WARNING;
    if (finding)
        remark_on(job, job->check->arenas, finding, concern, note->text, note->code);
}

/* The file that an error of the trial merge names, or else last. */
static struct pk_finding *subject_of(const struct job *job, const struct pk_error *err,
                                     struct pk_finding *last)
{
    for (struct pk_finding *finding = job->check->findings; finding < last; finding++)
        if (pk_error_text(err, finding->path) != err->message)
            return finding;
    return last;
}

static struct pk_error *merge_on_trial(struct job *job, struct pk_inputs *inputs)
{
    struct pk_load_options options = job->options->loading;
    options.kind = inputs->kind;
    options.failure_mode = PK_FAIL_NEVER;
    options.ignores_heap = true;
    options.listener = &(const struct pk_listener){hear, .context = job};
    struct pk_profile *sum = pk_profile_new(NULL);
    struct pk_error *err = pk_profile_load(sum, inputs, &options);
    pk_profile_free(sum);
    return err;
}

/* Heap profiles are lists, which nothing can keep from merging. */
static bool try_kind(struct job *job, enum pk_kind kind)
{
    struct pk_inputs inputs = {.kind = kind};
    struct pk_finding *last = NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < job->check->count; i++) {
        struct pk_finding *finding = &job->check->findings[i];
        if (finding->fault || finding->identity.kind != kind)
            continue;
        last = finding;
        ok = PK_VEC_PUSH(&inputs.list, job->inputs->list.items[i]) &&
             pk_map_add(&job->by_path, pk_hash_bytes(last->path, strlen(last->path)), last);
    }
    struct pk_error *err = ok && last ? merge_on_trial(job, &inputs) : NULL;
    if (err && (ok = err->kind != PK_ERR_NOMEM)) {
        struct pk_finding *subject = subject_of(job, err, last);
        remark_on(job, job->check->arenas, subject, PK_CANNOT_MERGE,
                  pk_error_text(err, subject->path), err->code);
    }
    pk_error_free(err);
    free(inputs.list.items);
    return ok;
}

static void compare_kinds(struct job *job)
{
    const struct pk_finding *first = NULL;
    for (size_t i = 0; i < job->check->count; i++) {
        struct pk_finding *finding = &job->check->findings[i];
        if (finding->fault || !finding->identity.kind)
            continue;
        first = first ? first : finding;
        if (pk_kinds_can_merge(first->identity.kind, finding->identity.kind))
            continue;
        struct pk_error *text =
            pk_errorf(PK_ERR_CONFLICT, "only one of it and %s is a sample profile", first->path);
        remark_on(job, job->check->arenas, finding, PK_CANNOT_MERGE, text->message, PK_NO_CODE);
        pk_error_free(text);
    }
}

/* They are read with the file that has their header. */
static void drop_parts_of_recordings(struct pk_inputs *inputs)
{
    size_t count = 0;
    for (size_t i = 0; i < inputs->list.count; i++) {
        struct pk_input input = inputs->list.items[i];
        if (!input.is_in_directory || !pk_is_part_of_recording(input.path))
            inputs->list.items[count++] = input;
    }
    inputs->list.count = count;
}

struct pk_error *pk_check(struct pk_check *check, struct pk_inputs *inputs,
                          const struct pk_check_options *options)
{
    drop_parts_of_recordings(inputs);
    unsigned nthreads = pk_threads_for_whole(inputs, options->loading.nthreads);
    *check = (struct pk_check){calloc(inputs->list.count + 1, sizeof *check->findings), 0,
                               calloc(nthreads, sizeof *check->arenas)};
    if (!check->findings || !check->arenas)
        return pk_error_nomem();
    check->count = inputs->list.count;
    check->narenas = nthreads;
    struct pk_error *err = pk_inputs_hold_pipes(inputs);
    if (err)
        return err;
    struct job job = {check, inputs, options};
    bool ok = pk_reading_job_init(&job.reading, NULL, &options->loading);
    if (ok)
        pk_run_threads(nthreads, work, &job);
    pk_reading_job_free(&job.reading);
    ok =
        ok && !job.out_of_memory && try_kind(&job, PK_KIND_INSTR) && try_kind(&job, PK_KIND_SAMPLE);
    if (ok)
        compare_kinds(&job);
    pk_map_free(&job.by_path);
    return ok && !job.out_of_memory ? NULL : pk_error_nomem();
}

void pk_check_free(struct pk_check *check)
{
    for (size_t i = 0; i < check->count; i++)
        pk_error_free(check->findings[i].fault);
    for (unsigned i = 0; i < check->narenas; i++)
        pk_arena_free(&check->arenas[i]);
    free(check->findings);
    free(check->arenas);
}
