#include "instr/merge/worker.h"

#include "instr/format/read.h"
#include "memprof/copy.h"

bool pk_worker_start(struct pk_worker *worker, const struct pk_instr_merge_options *options,
                     struct pk_chunk_cache *cache)
{
    struct pk_namer *namer = pk_names_namer(options->names);
    *worker = (struct pk_worker){.options = options,
                                 .heap_reader = options->heap_reader,
                                 .totals.renames = options->renames};
    worker->heap_reader.namer = namer;
    pk_raw_reader_init(&worker->reader, namer, cache);
    worker->reader.correlator = options->correlator;
    return namer != NULL;
}

static bool scale_records(struct pk_instr_profile *input, struct pk_ratio ratio,
                          struct pk_outcome *outcome)
{
    struct pk_scaler scaler = {.ratio = ratio, .rounding = PK_ROUND_TO_NEAREST};
    for (size_t i = 0; i < input->records.count; i++) {
        /* Records of a raw file can share counters, which must not be scaled twice. */
        struct pk_record *record = &input->records.items[i];
        record->counts =
            pk_arena_copy(&input->arena, record->counts, record->ncounts, sizeof *record->counts);
        if (!record->counts)
            return false;
        pk_record_scale(record, &scaler);
    }
    outcome->saturated |= scaler.saturated;
    return true;
}

/* A whole weight multiplies counts as they are added. A fraction scales and rounds them first. */
static bool add_records(struct pk_worker *worker, struct pk_source source,
                        const struct pk_input *from, struct pk_outcome *outcome)
{
    const struct pk_instr_profile *input = &worker->input;
    const struct pk_record *records = input->records.items;
    struct pk_ratio ratio = from->weight;
    bool scales = !pk_ratio_is_whole(ratio);
    uint64_t weight = scales ? 1 : ratio.numerator;
    if (scales && !scale_records(&worker->input, ratio, outcome))
        return false;
    for (size_t i = 0; i < input->records.count; i++) {
        if (i + 2 * PK_TOTALS_LOOKAHEAD < input->records.count)
            pk_totals_prefetch(records[i + PK_TOTALS_LOOKAHEAD].name,
                               records[i + 2 * PK_TOTALS_LOOKAHEAD].name);
        if (!pk_totals_add(&worker->totals, &records[i], input->origin, source, weight))
            return false;
    }
    return true;
}

static bool add_runs(struct pk_worker *worker, size_t index, const struct pk_input *from,
                     struct pk_outcome *outcome)
{
    struct pk_instr_profile *input = &worker->input;
    struct pk_ratio weight = from->weight;
    uint32_t ordinal = 0;
    for (size_t i = 0; i < worker->reader.runs.count; i++) {
        const struct pk_raw_run *run = &worker->reader.runs.items[i];
        struct pk_source source = pk_source_of(index, ordinal);
        ordinal += (uint32_t)run->known->layout.nfunctions;
        /* Sums carry their layout's origin, which a file of unlike parts does not share. */
        enum pk_sum_result result = PK_SUM_DECLINED;
        if (pk_origins_equal(run->part.origin, input->origin) && pk_ratio_is_whole(weight))
            result = pk_layout_sums_add(run, source, weight.numerator, PK_MAX_COUNT,
                                        worker->reader.kernels);
        if (result == PK_SUM_ADDED)
            continue;
        input->records.count = 0;
        if (result == PK_SUM_OUT_OF_MEMORY || !pk_raw_expand(run, input))
            return false;
        if (!add_records(worker, source, from, outcome))
            return false;
    }
    /* A stored trace keeps the weight that it has; a new one takes its input's. */
    uint64_t trace_weight = pk_ratio_rounded(from->given_weight).numerator;
    for (size_t i = 0; i < input->extras.traces.list.count; i++)
        input->extras.traces.list.items[i].weight = trace_weight;
    return true;
}

static struct pk_error *read_whole(struct pk_worker *worker, const struct pk_file *file,
                                   struct pk_outcome *outcome)
{
    struct pk_instr_profile *input = &worker->input;
    if (!worker->options->heap)
        return pk_instr_read(&worker->reader, file, input);
    struct pk_error *err =
        pk_instr_read_with_heap(&worker->reader, &worker->heap_reader, file, input, &outcome->heap);
    if (pk_is_heap(file))
        input->origin = pk_origin_of_heap_file(&outcome->heap);
    outcome->has_heap = input->origin.flags & PK_FLAG_MEMPROF;
    return err;
}

static struct pk_error *scan_raw(struct pk_worker *worker, const struct pk_file *file,
                                 struct pk_outcome *outcome)
{
    struct pk_error *err = pk_raw_scan(&worker->reader, file, &worker->input);
    if (err)
        return err;
    for (size_t i = 0; i < worker->reader.runs.count; i++)
        outcome->has_records |= worker->reader.runs.items[i].known->layout.nfunctions > 0;
    return pk_raw_check_counts(&worker->reader, file);
}

static bool copy_open(struct pk_worker *worker, const struct pk_open_input *open,
                      struct pk_outcome *outcome)
{
    const struct pk_heap_reader *tables = &worker->heap_reader;
    if (!pk_instr_copy(&worker->input, open->counters, tables->namer))
        return false;
    outcome->has_heap = open->heap && worker->options->heap;
    return !outcome->has_heap ||
           pk_heap_copy(&outcome->heap, tables->stacks, tables->namer, open->heap, open->stacks);
}

/* Adds what has just been read, unless it is bad. */
static bool add_input(struct pk_worker *worker, bool is_raw, size_t index,
                      const struct pk_input *from, struct pk_outcome *outcome)
{
    struct pk_instr_profile *input = &worker->input;
    outcome->has_records |= input->records.count > 0;
    if (outcome->fault)
        return true;
    outcome->refuses_weight = outcome->has_records && !(input->origin.flags & PK_FLAG_IR) &&
                              !pk_ratio_is_whole(from->given_weight);
    if (outcome->refuses_weight)
        return true;

    bool ok = is_raw ? add_runs(worker, index, from, outcome)
                     : add_records(worker, pk_source_of(index, 0), from, outcome);
    if (!worker->options->target.keeps_vtable_names)
        input->extras.vtable_names.count = 0;
    outcome->was_added = true;
    outcome->origin = input->origin;
    outcome->extras = input->extras;
    input->extras = (struct pk_extras){0};
    return ok;
}

static bool forget_stale_layouts(struct pk_worker *worker)
{
    for (struct pk_known_layout *known; (known = pk_raw_stalest(&worker->reader));) {
        if (!pk_layout_sums_fold(known, &worker->totals))
            return false;
        pk_raw_forget(&worker->reader, known);
    }
    return true;
}

/* A fault of the file goes to the outcome. False if memory runs out in adding it. */
static bool add_file(struct pk_worker *worker, const struct pk_inputs *inputs, size_t index,
                     struct pk_outcome *outcome)
{
    const struct pk_input *input = &inputs->list.items[index];
    struct pk_file file;
    outcome->fault = pk_input_open(input, &file);
    if (outcome->fault)
        return true;
    bool ok = true;
    if (file.size) { /* a process that was killed at once leaves an empty file, which is no fault */
        bool is_raw = pk_is_raw(&file);
        outcome->fault =
            is_raw ? scan_raw(worker, &file, outcome) : read_whole(worker, &file, outcome);
        ok = add_input(worker, is_raw, index, input, outcome);
    }
    outcome->fault = pk_inputs_explain(inputs, &file, outcome->fault);
    pk_file_close(&file);
    return ok;
}

struct pk_outcome *pk_worker_add(struct pk_worker *worker, const struct pk_inputs *inputs,
                                 size_t index)
{
    const struct pk_input *input = &inputs->list.items[index];
    struct pk_outcome *outcome = calloc(1, sizeof *outcome);
    if (!outcome)
        return NULL;
    pk_instr_reset(&worker->input);
    bool ok;
    if (input->open.counters)
        ok = copy_open(worker, &input->open, outcome) &&
             add_input(worker, false, index, input, outcome);
    else
        ok = add_file(worker, inputs, index, outcome);
    /* Dropping a sound input for want of memory would lose its counts. */
    bool lacked_memory = outcome->fault && outcome->fault->kind == PK_ERR_NOMEM;
    if (ok && !lacked_memory && forget_stale_layouts(worker))
        return outcome;
    pk_outcome_free(outcome);
    return NULL;
}

bool pk_worker_finish(struct pk_worker *worker)
{
    bool ok = true;
    for (size_t i = 0; ok && i < worker->reader.known.count; i++)
        ok = pk_layout_sums_fold(worker->reader.known.items[i], &worker->totals);
    pk_raw_reader_free(&worker->reader);
    pk_instr_free(&worker->input);
    return ok;
}
