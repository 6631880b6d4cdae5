#include "analysis/compare/pair.h"

#include "analysis/compare/partners.h"
#include "base/threads.h"
#include "instr/format/read.h"
#include "instr/meaning.h"

static struct pk_error *find_kind(struct pk_pair *pair)
{
    for (size_t side = 0; side < 2; side++) {
        struct pk_inputs *inputs = &pair->inputs[side];
        struct pk_error *err = pk_inputs_add(inputs, pk_text_of(pair->paths[side]));
        if (!err)
            err = pk_inputs_hold_pipes(inputs);
        if (!err)
            err = pk_inputs_find_kind(inputs, PK_KIND_UNKNOWN);
        if (err)
            return err;
    }
    enum pk_kind first = pair->inputs[0].kind;
    enum pk_kind second = pair->inputs[1].kind;
    if (first && second && first != second)
        return pk_errorf(PK_ERR_CONFLICT, "cannot compare %s, %s, with %s, %s", pair->paths[0],
                         pk_kind_name(first), pair->paths[1], pk_kind_name(second));
    if (!pair->kind)
        pair->kind =
            first == PK_KIND_SAMPLE || second == PK_KIND_SAMPLE ? PK_KIND_SAMPLE : PK_KIND_INSTR;
    return NULL;
}

static bool is_one_file(const struct pk_inputs *inputs)
{
    return inputs->list.count == 1;
}

static struct pk_error *read_unmerged(struct pk_pair *pair)
{
    struct pk_namer *namer = pk_names_namer(pair->functions.names);
    struct pk_file file;
    struct pk_error *err =
        namer ? pk_input_open(pair->inputs[1].list.items, &file) : pk_error_nomem();
    if (err)
        return err;
    err = pk_instr_read_one(&file, namer, &pair->unmerged);
    pk_file_close(&file);
    pair->instr[1] = &pair->unmerged;
    return err;
}

static struct pk_error *read_instr(struct pk_pair *pair, size_t side,
                                   const struct pk_pair_options *options)
{
    const struct pk_inputs *inputs = &pair->inputs[side];
    if (side && options->leaves_second_unmerged && is_one_file(inputs) &&
        !pk_inputs_are_empty(inputs))
        return read_unmerged(pair);
    struct pk_instr_merge_options merging = ((struct pk_load_options)PK_LOAD_TO_LOOK).merging;
    merging.listener = options->listener;
    const struct pk_heap_options heap = {.thresholds = PK_DEFAULT_HEAP_THRESHOLDS};
    if (!side && options->first_target) {
        merging.target = *options->first_target;
        merging.heap = &heap;
    }
    struct pk_error *err = pk_instr_merge(inputs, &merging, &pair->merges[side]);
    if (!err)
        pair->instr[side] = pk_instr_merge_profile(pair->merges[side]);
    return err;
}

static void warn_of_heaps(const struct pk_pair *pair, const struct pk_pair_options *options)
{
    for (size_t side = 0; side < 2; side++)
        if (pair->instr[side]->origin.flags & PK_FLAG_MEMPROF)
            pk_note_about(options->listener, PK_NOTE_WARNING, PK_NO_CODE, pair->paths[side],
                          "only counters are %s; its MemProf data %s",
                          options->first_target ? "subtracted" : "compared",
                          !side && options->first_target ? "stays as it is" : "plays no part");
}

struct sample_job {
    struct pk_pair *pair;
    struct pk_sample_merge_options merging;
    struct pk_error *errors[2];
};

static void read_samples(void *context, unsigned side)
{
    struct sample_job *job = context;
    struct pk_pair *pair = job->pair;
    if (pk_inputs_are_empty(&pair->inputs[side])) {
        pair->samples[side] = pk_sample_new(&pair->functions);
        job->errors[side] = pair->samples[side] ? NULL : pk_error_nomem();
    } else {
        job->errors[side] = pk_sample_merge(&pair->inputs[side], &job->merging, &pair->functions,
                                            &pair->samples[side]);
    }
}

static struct pk_error *read_both_samples(struct pk_pair *pair,
                                          const struct pk_pair_options *options)
{
    struct sample_job job = {pair, {.reading = options->reading}};
    if (is_one_file(&pair->inputs[0]) && is_one_file(&pair->inputs[1])) {
        pk_run_threads(2, read_samples, &job);
    } else { /* a merge of several has its own threads, and things to tell */
        job.merging.listener = options->listener;
        read_samples(&job, 0);
        read_samples(&job, 1);
    }
    if (!job.errors[0])
        return job.errors[1];
    pk_error_free(job.errors[1]);
    return job.errors[0];
}

struct pk_error *pk_pair_read(struct pk_pair *pair, const char *first, const char *second,
                              const struct pk_pair_options *options)
{
    *pair = (struct pk_pair){.paths = {first, second}, .kind = options->kind};
    if (!pk_functions_init(&pair->functions))
        return pk_error_nomem();
    pair->inputs[1].has_standard_input = strcmp(first, "-") == 0;
    struct pk_error *err = find_kind(pair);
    if (!err && pair->kind == PK_KIND_SAMPLE)
        return read_both_samples(pair, options);
    for (size_t side = 0; side < 2 && !err; side++)
        err = read_instr(pair, side, options);
    if (!err)
        warn_of_heaps(pair, options);
    return err;
}

void pk_pair_free(struct pk_pair *pair)
{
    for (size_t side = 0; side < 2; side++) {
        pk_instr_merge_free(pair->merges[side]);
        pk_sample_free(pair->samples[side]);
        pk_inputs_free(&pair->inputs[side]);
    }
    pk_instr_free(&pair->unmerged);
    pk_functions_free(&pair->functions);
}

static struct pk_error *unlike(const struct pk_pair *pair, bool first_has, const char *with,
                               const char *without)
{
    return pk_errorf(PK_ERR_CONFLICT,
                     "cannot compare %s profile with %s profile: %s is the first kind, and %s the "
                     "second",
                     with, without, pair->paths[!first_has], pair->paths[first_has]);
}

bool pk_pair_lacks(const struct pk_pair *pair, size_t side, bool context_sensitive)
{
    const struct pk_instr_profile *profile = pair->instr[side];
    for (size_t i = 0; i < profile->records.count; i++)
        if (pk_is_compared(profile, &profile->records.items[i], context_sensitive))
            return false;
    return profile->records.count > 0;
}

/* LLVM's text does not say that only entries were recorded, so there the records must tell. */
static bool may_be_entry_only(const struct pk_instr_profile *profile)
{
    for (size_t i = 0; i < profile->records.count; i++)
        if (profile->records.items[i].ncounts != 1)
            return false;
    return true;
}

static struct pk_error *check_instr(const struct pk_pair *pair)
{
    if (!pair->instr[0]->records.count || !pair->instr[1]->records.count)
        return NULL;
    unsigned ignored = may_be_entry_only(pair->instr[0]) && may_be_entry_only(pair->instr[1])
                           ? PK_FLAG_ENTRY_ONLY
                           : 0;
    struct pk_unlikeness kinds = pk_compare_meanings(pair->instr[0]->origin.flags & ~ignored,
                                                     pair->instr[1]->origin.flags & ~ignored);
    if (kinds.ours)
        return kinds.ours_has_flag ? unlike(pair, true, kinds.ours, kinds.theirs)
                                   : unlike(pair, false, kinds.theirs, kinds.ours);
    for (size_t side = 0; side < 2; side++)
        if (pk_pair_lacks(pair, side, false) && pk_pair_lacks(pair, !side, true))
            return unlike(pair, !side, "context-sensitive IR", "plain IR");
    return NULL;
}

struct pk_error *pk_pair_check(const struct pk_pair *pair, unsigned needed)
{
    if (pair->kind == PK_KIND_INSTR)
        return needed & PK_SAME_COUNTERS ? check_instr(pair) : NULL;
    if (!pair->samples[0]->root.callees.count || !pair->samples[1]->root.callees.count)
        return NULL;
    struct pk_sample_kind first = pair->samples[0]->kind;
    struct pk_sample_kind second = pair->samples[1]->kind;
    if (needed & PK_SAME_COUNTERS && first.is_probe_based != second.is_probe_based)
        return unlike(pair, first.is_probe_based, "probe-based", "non-probe-based");
    if (needed & PK_SAME_LAYOUT && first.has_contexts != second.has_contexts)
        return unlike(pair, first.has_contexts, "CS", "non-CS");
    return NULL;
}
