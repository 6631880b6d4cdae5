#include "instr/merge/merge.h"

#include "input/schedule.h"
#include "instr/format/indexed.h"
#include "instr/format/text.h"
#include "instr/merge/resolve.h"
#include "instr/merge/worker.h"
#include "instr/passes/adapt.h"

struct pk_instr_merge {
    struct pk_names *names;
    struct pk_renames renames;
    struct pk_worker *workers; /* their totals hold the profile's counts */
    unsigned nworkers;
    struct pk_instr_profile profile;
    struct pk_plan plan;
    struct pk_evidence evidence; /* so that a copy can have another target */
    struct pk_heap_merge *heap;  /* or NULL */
};

struct job {
    struct pk_instr_merge *merge;
    const struct pk_inputs *inputs;
    const struct pk_instr_merge_options *options;
    struct pk_schedule schedule;
    struct pk_ledger ledger;
    struct pk_chunk_cache chunk_cache;
    atomic_bool out_of_memory;
};

static void work(void *context, unsigned index)
{
    struct job *job = context;
    struct pk_worker *worker = &job->merge->workers[index];
    struct pk_namer *namer = pk_names_namer(job->merge->names);
    pk_worker_start(worker, namer, &job->chunk_cache, &job->merge->renames);
    worker->reader.correlator = job->options->correlator;
    if (job->merge->heap)
        worker->heap_reader = pk_heap_merge_reader(job->merge->heap, namer);
    bool ok = namer != NULL;
    struct pk_batch batch = {0};
    for (size_t input; ok && pk_schedule_take(&job->schedule, &batch, &input);) {
        struct pk_outcome outcome;
        ok = pk_worker_add(worker, job->inputs, input, &outcome);
        if (!job->options->keeps_vtable_names)
            outcome.extras.vtable_names.count = 0;
        if (ok)
            pk_ledger_post(&job->ledger, input, outcome);
    }
    if (!pk_worker_finish(worker) || !ok) {
        job->out_of_memory = true;
        pk_schedule_cancel(&job->schedule);
    }
}

static struct pk_error *add_inputs(struct job *job)
{
    struct pk_instr_merge *merge = job->merge;
    if (!pk_schedule_init(&job->schedule, job->inputs, job->options->nthreads))
        return pk_error_nomem();
    merge->workers = calloc(job->schedule.nthreads, sizeof *merge->workers);
    if (!merge->workers)
        return pk_error_nomem();
    merge->nworkers = job->schedule.nthreads;
    job->ledger.reservoir.capacity = job->options->max_ntraces;
    job->ledger.reservoir.max_trace_length = job->options->max_trace_length;
    job->ledger.faults = job->options->faults;
    job->ledger.has_lost_counts = job->options->has_lost_counts;
    job->ledger.keeps_fault = job->options->failure_mode == PK_FAIL_WITH_THE_FAULT;
    pk_chunk_cache_init(&job->chunk_cache);
    pk_run_threads(merge->nworkers, work, job);
    pk_chunk_cache_free(&job->chunk_cache);
    pk_correlator_end_merge(job->options->correlator, job->options->listener);
    if (job->out_of_memory || job->ledger.out_of_memory)
        return pk_error_nomem();
    struct pk_error *fault = job->ledger.kept_fault;
    job->ledger.kept_fault = NULL;
    if (fault)
        return fault;
    return pk_inputs_verdict(job->inputs, job->ledger.nfaulty, job->options->failure_mode,
                             job->options->listener);
}

static struct pk_error *make_profile(struct job *job)
{
    struct pk_instr_merge *merge = job->merge;
    struct pk_instr_profile *profile = &merge->profile;
    const struct pk_instr_merge_options *options = job->options;
    pk_name_list *names = &merge->workers[0].totals.names;
    for (unsigned i = 1; i < merge->nworkers; i++) {
        const pk_name_list *more = &merge->workers[i].totals.names;
        for (size_t j = 0; j < more->count; j++)
            if (!PK_VEC_PUSH(names, more->items[j]))
                return pk_error_nomem();
    }
    struct pk_error *err = pk_resolve(names, &job->ledger, options->target, &merge->plan, profile);
    if (err)
        return err;
    profile->origin.flags = pk_flags_of_sum(job->ledger.flags);
    merge->evidence = job->ledger.evidence;
    return pk_ledger_take_extras(&job->ledger, &profile->extras) ? NULL : pk_error_nomem();
}

struct pk_error *pk_instr_merge(const struct pk_inputs *inputs,
                                const struct pk_instr_merge_options *options,
                                struct pk_instr_merge **merge)
{
    struct job job = {.merge = calloc(1, sizeof **merge), .inputs = inputs, .options = options};
    *merge = job.merge;
    if (!job.merge)
        return pk_error_nomem();
    job.merge->names = pk_names_new();
    struct pk_namer *namer = pk_names_namer(job.merge->names);
    bool ok = pk_ledger_init(&job.ledger, inputs, options->listener) && namer;
    if (options->heap)
        ok &= (job.ledger.heap = job.merge->heap = pk_heap_merge_new(
                   options->heap, options->target.release, options->nthreads)) != NULL;
    struct pk_error *err = ok ? NULL : pk_error_nomem();
    if (!err && options->remapping_path)
        err = pk_renames_read(&job.merge->renames, options->remapping_path, namer);
    if (!err)
        err = add_inputs(&job);
    if (!err)
        err = make_profile(&job);
    pk_schedule_free(&job.schedule);
    pk_ledger_free(&job.ledger);
    return err;
}

static struct pk_error *retarget(struct pk_instr_merge *merge, struct pk_target target,
                                 const struct pk_listener *listener)
{
    struct pk_plan *plan = &merge->plan;
    struct pk_error *err = pk_make_plan(plan, &merge->evidence, target, listener);
    /* Without a release, a merge admits only one bit order, so all bitmaps stay or all go. */
    if (memchr(plan->drops_bitmaps, true, sizeof plan->drops_bitmaps))
        for (size_t i = 0; i < merge->profile.records.count; i++)
            merge->profile.records.items[i].bitmap_nbytes = 0;
    return err;
}

struct pk_error *pk_instr_merge_copy(const struct pk_instr_merge *merge,
                                     const struct pk_target *target,
                                     const struct pk_listener *listener,
                                     struct pk_instr_merge **copy)
{
    struct pk_instr_merge *made = *copy = calloc(1, sizeof *made);
    if (!made || !pk_instr_copy(&made->profile, &merge->profile) ||
        (merge->heap && !(made->heap = pk_heap_merge_borrow(merge->heap))))
        return pk_error_nomem();
    made->plan = merge->plan;
    made->evidence = merge->evidence;
    return target ? retarget(made, *target, listener) : NULL;
}

struct pk_instr_profile *pk_instr_merge_profile(struct pk_instr_merge *merge)
{
    return &merge->profile;
}

struct pk_heap_merge *pk_instr_merge_heap(struct pk_instr_merge *merge)
{
    return merge->heap;
}

unsigned pk_instr_merge_oldest_input(const struct pk_instr_merge *merge)
{
    return merge->plan.oldest_input;
}

enum pk_pseudo_form pk_instr_merge_pseudo_form(const struct pk_instr_merge *merge)
{
    /* Text says nothing of its compiler, so there the version will follow the form. */
    bool is_settled = merge->plan.is_named || merge->plan.oldest_input;
    return pk_pseudo_form_of(merge->profile.origin.flags,
                             is_settled ? merge->plan.version : PK_NEWEST_INDEXED);
}

static struct pk_error *finish_heap(struct pk_instr_merge *merge,
                                    const struct pk_listener *listener)
{
    if (!(merge->profile.origin.flags & PK_FLAG_MEMPROF))
        return NULL;
    if (!merge->plan.format)
        return pk_error_of(PK_ERR_UNSUPPORTED, PK_CODE_HEAP_AS_TEXT,
                           "the text format cannot hold MemProf data; write an indexed profile");
    if (merge->plan.format->has_memprof)
        return pk_heap_merge_finish(merge->heap, merge->plan.heap, listener);
    merge->profile.origin.flags &= (uint16_t)~PK_FLAG_MEMPROF;
    pk_note_about(listener, PK_NOTE_WARNING, PK_CODE_NEEDS_RELEASE, NULL,
                  "dropped the MemProf data, which needs LLVM %d or later", PK_OLDEST_HEAP_RELEASE);
    return NULL;
}

struct pk_error *pk_instr_merge_finish(struct pk_instr_merge *merge, const struct pk_filter *filter,
                                       bool is_sparse, const struct pk_listener *listener)
{
    struct pk_error *err = finish_heap(merge, listener);
    if (err)
        return err;
    if (filter && !pk_instr_filter(&merge->profile, filter, listener))
        return pk_error_nomem();
    if (is_sparse)
        pk_instr_drop_unexecuted(&merge->profile);
    /* Pseudo counts show which compilers they were made for. A heap section fixes the version. */
    const struct pk_indexed_format *format = merge->plan.format;
    unsigned version_for_pseudo = pk_version_for_pseudo_counts(&merge->profile);
    if (format && !merge->plan.is_named && !(merge->profile.origin.flags & PK_FLAG_MEMPROF))
        format = pk_indexed_format(PK_MAX(format->version, version_for_pseudo));
    return pk_instr_adapt(&merge->profile, format, listener) ? NULL : pk_error_nomem();
}

struct pk_error *pk_instr_merge_write(const struct pk_instr_merge *merge, struct pk_sink *sink)
{
    if (merge->profile.origin.encoding == PK_ENCODING_TEXT)
        return pk_text_write(&merge->profile, merge->plan.has_old_bit_order, sink);
    return pk_indexed_write(&merge->profile, merge->heap, sink);
}

void pk_instr_merge_free(struct pk_instr_merge *merge)
{
    if (!merge)
        return;
    for (unsigned i = 0; i < merge->nworkers; i++)
        pk_totals_free(&merge->workers[i].totals);
    free(merge->workers);
    pk_instr_free(&merge->profile);
    pk_heap_merge_free(merge->heap);
    pk_renames_free(&merge->renames);
    pk_names_free(merge->names);
    free(merge);
}
