#include "instr/merge/worker.h"

#include "instr/format/read.h"

struct worker {
    const struct pk_inputs *inputs;
    const struct pk_instr_merge_options *options;
    struct pk_raw_reader reader;
    struct pk_heap_reader heap_reader;
    const struct pk_ledger *ledger;
    struct pk_totals *totals;

    /* The current input. The next one reuses the memory of its profile. */
    size_t index;
    const struct pk_input *input;
    struct pk_instr_profile profile;
    struct pk_outcome *outcome;
};

static bool add_records(struct worker *w, struct pk_source source)
{
    return pk_totals_add_all(w->totals, &w->profile, source, w->input->weight,
                             &w->outcome->saturated);
}

static bool add_runs(struct worker *w)
{
    struct pk_ratio weight = w->input->weight;
    const struct pk_kernels *kernels = w->reader.kernels;
    uint32_t ordinal = 0;
    for (size_t i = 0; i < w->reader.runs.count; i++) {
        const struct pk_raw_run *run = &w->reader.runs.items[i];
        struct pk_source source = pk_source_of(w->index, ordinal);
        ordinal += (uint32_t)run->known->layout.nfunctions;
        /* Sums carry their layout's origin, which a file of unlike parts does not share. */
        enum pk_sum_result result = PK_SUM_DECLINED;
        if (pk_origins_equal(run->part.origin, w->profile.origin) && pk_ratio_is_whole(weight))
            result = pk_layout_sums_add(run, source, weight.numerator, PK_MAX_COUNT, kernels);
        if (result == PK_SUM_ADDED)
            continue;
        w->profile.records.count = 0;
        if (result == PK_SUM_OUT_OF_MEMORY || !pk_raw_expand(run, &w->profile))
            return false;
        if (!add_records(w, source))
            return false;
    }
    /* A stored trace keeps the weight that it has; a new one takes its input's. */
    const struct pk_traces *traces = &w->profile.extras.traces;
    for (size_t i = 0; i < traces->list.count; i++)
        traces->list.items[i].weight = pk_ratio_rounded(w->input->given_weight).numerator;
    return true;
}

/* Adds what has just been read, which is sound. False if memory runs out. */
static bool add_counts(struct worker *w, bool is_raw)
{
    struct pk_outcome *outcome = w->outcome;
    outcome->has_records |= w->profile.records.count > 0;
    outcome->refuses_weight = outcome->has_records && !(w->profile.origin.flags & PK_FLAG_IR) &&
                              !pk_ratio_is_whole(w->input->given_weight);
    if (outcome->refuses_weight)
        return true;

    bool ok = is_raw ? add_runs(w) : add_records(w, pk_source_of(w->index, 0));
    pk_outcome_take(outcome, &w->profile, w->ledger);
    return ok;
}

static struct pk_error *read_whole(struct worker *w, const struct pk_file *file)
{
    if (!w->options->heap)
        return pk_instr_read(&w->reader, file, &w->profile);
    struct pk_heap_profile *heap = &w->outcome->heap;
    struct pk_error *err = pk_read_with_heap(&w->reader, &w->heap_reader, file, &w->profile, heap);
    if (pk_is_heap(file))
        w->profile.origin = pk_origin_of_heap_file(heap);
    w->outcome->has_heap = w->profile.origin.flags & PK_FLAG_MEMPROF;
    return err;
}

static struct pk_error *scan_raw(struct worker *w, const struct pk_file *file)
{
    struct pk_error *err = pk_raw_scan(&w->reader, file, &w->profile);
    for (size_t i = 0; i < w->reader.runs.count; i++)
        w->outcome->has_records |= w->reader.runs.items[i].known->layout.nfunctions > 0;
    return err ? err : pk_raw_check_counts(&w->reader, file);
}

/* Returns the file's fault, if it has one. */
static struct pk_error *add_file(struct worker *w)
{
    struct pk_file file;
    struct pk_error *err = pk_input_open(w->input, &file);
    if (err)
        return err;
    if (file.size) { /* a process that was killed at once leaves an empty file, which is no fault */
        bool is_raw = pk_is_raw(&file);
        err = is_raw ? scan_raw(w, &file) : read_whole(w, &file);
        if (!err && !add_counts(w, is_raw))
            err = pk_error_nomem();
    }
    err = pk_inputs_explain(w->inputs, &file, err);
    pk_file_close(&file);
    return err;
}

/* Its names and stacks belong to other tables, so it is copied first. */
static struct pk_error *add_open(struct worker *w, const struct pk_open_input *open)
{
    const struct pk_heap_reader *to = &w->heap_reader;
    bool ok = pk_instr_copy(&w->profile, open->counters, to->namer);
    w->outcome->has_heap = open->heap && w->options->heap;
    if (ok && w->outcome->has_heap)
        ok = pk_heap_copy(to, open->heap, open->stacks, &w->outcome->heap);
    return ok && add_counts(w, false) ? NULL : pk_error_nomem();
}

/* A bad input is no failure, but an outcome. False if memory runs out. */
static bool add_input(struct worker *w, struct pk_ledger *ledger)
{
    w->input = &w->inputs->list.items[w->index];
    w->outcome = calloc(1, sizeof *w->outcome);
    if (!w->outcome)
        return false;
    pk_instr_reset(&w->profile);
    struct pk_error *fault = w->input->open.counters ? add_open(w, &w->input->open) : add_file(w);
    w->outcome->fault = fault;
    /* Dropping a sound input for want of memory would lose its counts. */
    if (fault && fault->kind == PK_ERR_NOMEM) {
        pk_outcome_free(w->outcome);
        return false;
    }
    pk_ledger_post(ledger, w->index, w->outcome);
    return true;
}

void pk_merge_work(void *context, unsigned thread)
{
    struct pk_merge_job *job = context;
    const struct pk_instr_merge_options *options = job->ledger.options;
    struct worker w = {.inputs = job->ledger.inputs,
                       .options = options,
                       .ledger = &job->ledger,
                       .totals = &job->totals[thread]};
    w.heap_reader = options->heap_reader;
    w.heap_reader.namer = pk_names_namer(options->names);
    pk_raw_reader_init(&w.reader, w.heap_reader.namer, &job->chunk_cache);
    w.reader.correlator = options->correlator;
    w.reader.shared = &job->layouts;
    w.reader.max_footprint_nbytes /= PK_MAX(job->schedule.nthreads / 2, 1);
    w.reader.decoder.nthreads = job->nthreads;

    bool ok = w.heap_reader.namer != NULL;
    struct pk_batch batch = {0};
    while (ok && !job->out_of_memory && pk_schedule_take(&job->schedule, &batch, &w.index)) {
        ok = add_input(&w, &job->ledger);
        for (struct pk_known_layout *stale; ok && (stale = pk_raw_stalest(&w.reader));) {
            ok = pk_layout_sums_fold(stale, w.totals, 1);
            pk_raw_forget(&w.reader, stale);
        }
    }
    for (size_t i = 0; ok && i < w.reader.known.count; i++)
        ok = pk_layout_sums_fold(w.reader.known.items[i], w.totals, 1);
    if (!ok)
        job->out_of_memory = true;
    pk_namer_release(w.heap_reader.namer);
    pk_raw_reader_free(&w.reader);
    pk_instr_free(&w.profile);
}
