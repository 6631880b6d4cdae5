#include "instr/merge/worker.h"

#include "instr/aliases.h"
#include "instr/format/indexed.h"
#include "instr/format/read.h"

/*
 * Two threads can afford their own copies of what is large, which is faster. More share raw
 * layouts, and all but the first read an indexed file twice, in pieces: to check it, and to add it.
 */
enum { NTHREADS_WITH_COPIES = 2, LARGE_NBYTES = 4 << 20 };

struct worker {
    const struct pk_inputs *inputs;
    const struct pk_instr_merge_options *options;
    struct pk_raw_reader reader;
    struct pk_heap_reader heap_reader;
    struct pk_totals totals;
    bool reads_in_pieces;

    /* The current input. The next one reuses the memory of its profile. */
    size_t index;
    const struct pk_input *input;
    struct pk_instr_profile profile;
    struct pk_outcome *outcome;
};

static bool scale_records(struct worker *w)
{
    struct pk_scaler scaler = {.ratio = w->input->weight, .rounding = PK_ROUND_TO_NEAREST};
    struct pk_arena *arena = &w->profile.arena;
    for (size_t i = 0; i < w->profile.records.count; i++) {
        /* Records of a raw file can share counters, which must not be scaled twice. */
        struct pk_record *record = &w->profile.records.items[i];
        record->counts = pk_arena_copy(arena, record->counts, record->ncounts, sizeof(uint64_t));
        if (!record->counts)
            return false;
        pk_record_scale(record, &scaler);
    }
    w->outcome->saturated |= scaler.saturated;
    return true;
}

/* A whole weight multiplies counts as they are added. A fraction scales and rounds them first. */
static bool add_records(struct worker *w, struct pk_source source)
{
    const struct pk_record *records = w->profile.records.items;
    size_t count = w->profile.records.count;
    bool is_whole = pk_ratio_is_whole(w->input->weight);
    uint64_t weight = is_whole ? w->input->weight.numerator : 1;
    if (!is_whole && !scale_records(w))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (i + 2 * PK_TOTALS_LOOKAHEAD < count)
            pk_totals_prefetch(records[i + PK_TOTALS_LOOKAHEAD].name,
                               records[i + 2 * PK_TOTALS_LOOKAHEAD].name);
        if (!pk_totals_add(&w->totals, &records[i], w->profile.origin, source, weight))
            return false;
    }
    return true;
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

static bool note_piece(void *context)
{
    struct worker *w = context;
    w->outcome->has_records |= w->profile.records.count > 0;
    return true;
}

static bool add_piece(void *context)
{
    struct worker *w = context;
    return pk_fold_aliases(&w->profile, w->profile.origin.version < PK_INDEXED_HASH_V4) &&
           add_records(w, pk_source_of(w->index, 0));
}

static bool add_pieces(struct worker *w, const struct pk_file *file)
{
    pk_instr_reset(&w->profile);
    struct pk_error *err =
        pk_indexed_read_in_pieces(file, &w->reader.decoder, &w->profile, add_piece, w);
    bool ok = !err;
    pk_error_free(err);
    return ok;
}

enum form { RECORDS, RUNS, PIECES };

/* Adds what has just been read, which is sound. False if memory runs out. */
static bool add_counts(struct worker *w, enum form form, const struct pk_file *file)
{
    struct pk_outcome *outcome = w->outcome;
    outcome->has_records |= w->profile.records.count > 0;
    outcome->refuses_weight = outcome->has_records && !(w->profile.origin.flags & PK_FLAG_IR) &&
                              !pk_ratio_is_whole(w->input->given_weight);
    if (outcome->refuses_weight)
        return true;

    bool ok = form == RUNS     ? add_runs(w)
              : form == PIECES ? add_pieces(w, file)
                               : add_records(w, pk_source_of(w->index, 0));
    if (!w->options->target.keeps_vtable_names)
        w->profile.extras.vtable_names.count = 0;
    outcome->was_added = true;
    outcome->origin = w->profile.origin;
    outcome->extras = w->profile.extras;
    w->profile.extras = (struct pk_extras){0};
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

static struct pk_error *check_pieces(struct worker *w, const struct pk_file *file)
{
    struct pk_error *err =
        pk_indexed_read_in_pieces(file, &w->reader.decoder, &w->profile, note_piece, w);
    w->outcome->has_heap = w->options->heap && w->profile.origin.flags & PK_FLAG_MEMPROF;
    return err || !w->outcome->has_heap
               ? err
               : pk_read_heap_section(&w->heap_reader, file, w->profile.heap_offset,
                                      &w->outcome->heap);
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
        bool is_large = w->reads_in_pieces && file.size >= LARGE_NBYTES;
        enum form form = pk_is_raw(&file)                   ? RUNS
                         : is_large && pk_is_indexed(&file) ? PIECES
                                                            : RECORDS;
        err = (form == RUNS ? scan_raw : form == PIECES ? check_pieces : read_whole)(w, &file);
        if (!err && !add_counts(w, form, &file))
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
    return ok && add_counts(w, RECORDS, NULL) ? NULL : pk_error_nomem();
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
    struct worker w = {.inputs = job->ledger.inputs, .options = options};
    bool is_frugal = job->schedule.nthreads > NTHREADS_WITH_COPIES;
    w.reads_in_pieces = is_frugal && thread > 0;
    w.totals.renames = options->renames;
    w.heap_reader = options->heap_reader;
    w.heap_reader.namer = pk_names_namer(options->names);
    pk_raw_reader_init(&w.reader, w.heap_reader.namer, &job->chunk_cache);
    w.reader.correlator = options->correlator;
    w.reader.pool = is_frugal ? &job->layouts : NULL;

    bool ok = w.heap_reader.namer != NULL;
    struct pk_batch batch = {0};
    while (ok && !job->out_of_memory && pk_schedule_take(&job->schedule, &batch, &w.index)) {
        ok = add_input(&w, &job->ledger);
        for (struct pk_known_layout *stale; ok && (stale = pk_raw_stalest(&w.reader));) {
            ok = pk_layout_sums_fold(stale, &w.totals);
            pk_raw_forget(&w.reader, stale);
        }
    }
    for (size_t i = 0; ok && i < w.reader.known.count; i++)
        ok = pk_layout_sums_fold(w.reader.known.items[i], &w.totals);
    if (!ok)
        job->out_of_memory = true;
    job->totals[thread] = w.totals;
    pk_raw_reader_free(&w.reader);
    pk_instr_free(&w.profile);
}
