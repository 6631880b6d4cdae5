#include "coverage/coverage.h"

#include "base/threads.h"
#include "coverage/candidates.h"
#include "instr/aliases.h"
#include "instr/target.h"

enum { ENTRIES_PER_ITEM = 512, FEW_NAMESAKES = 16 };

struct checker {
    _Alignas(PK_CACHE_LINE_NBYTES) struct pk_cov_decoder decoder;
    struct pk_arena scratch, kept;
};

struct check {
    struct pk_coverage *coverage;
    const struct pk_cov_catalog *catalog;
    const struct pk_instr_profile *profile; /* or NULL */
    struct pk_candidate *candidates;
    atomic_bool has_crowds; /* names with more than a few records */
    struct pk_map crowded;  /* their records, by key_of() */
    struct checker checkers[PK_MAX_THREADS];
};

bool pk_may_have_old_bit_order(const struct pk_instr_profile *profile)
{
    const struct pk_evidence *evidence = profile->evidence;
    if (evidence)
        return evidence->by_origin[PK_ENCODING_INDEXED][PK_INDEXED_OLD_BIT_ORDER].has_bitmaps ||
               evidence->by_origin[PK_ENCODING_RAW][PK_RAW_OLD_BIT_ORDER].has_bitmaps;
    return profile->origin.version == PK_INDEXED_OLD_BIT_ORDER;
}

/*
 * The catalog has a table of names already, so the profile needs none. A lookup misses the cache
 * three times, so each step is taken for many records before the next.
 */
static struct pk_error *find_namesakes(void *context, unsigned thread, size_t item)
{
    (void)thread;
    struct check *check = context;
    const struct pk_record *all = check->profile->records.items;
    const struct pk_record *end = all + check->profile->records.count;
    const struct pk_record *records = all + item * ENTRIES_PER_ITEM;
    size_t count = PK_MIN((size_t)(end - records), ENTRIES_PER_ITEM);
    uint64_t md5s[ENTRIES_PER_ITEM];
    const struct pk_cov_entry *entries[ENTRIES_PER_ITEM];
    for (size_t i = 0; i < count; i++)
        md5s[i] = records[i].name->md5;
    pk_cov_find_entries(check->catalog, md5s, count, entries);
    for (size_t i = 0; i < count; i++) {
        const struct pk_record *first = &records[i];
        const struct pk_name *none = NULL;
        if (!entries[i] || (first > all && first[-1].name == first->name) ||
            !atomic_compare_exchange_strong(&check->coverage->names[entries[i]->index], &none,
                                            first->name))
            continue;
        check->candidates[entries[i]->index].namesakes = first;
        check->candidates[entries[i]->index].nnamesakes = (uint32_t)pk_namesakes(first, end);
        if (check->candidates[entries[i]->index].nnamesakes > FEW_NAMESAKES)
            check->has_crowds = true;
    }
    return NULL;
}

static uint64_t key_of(const struct pk_candidate *candidate, uint64_t hash, bool is_alias)
{
    return pk_scramble(pk_scramble(is_alias ? hash & PK_HASH_V4_BITS : hash) +
                       (uintptr_t)candidate->namesakes + is_alias);
}

/* As in find_counts(), the first record with a hash wins, and the last alias. */
static bool index_crowds(struct check *check)
{
    bool ok = true;
    for (size_t i = 0; ok && i < check->catalog->entries.count; i++) {
        const struct pk_candidate *candidate = &check->candidates[i];
        for (uint32_t j = 0;
             ok && candidate->nnamesakes > FEW_NAMESAKES && j < candidate->nnamesakes; j++) {
            const struct pk_record *early = &candidate->namesakes[j];
            const struct pk_record *late = &candidate->namesakes[candidate->nnamesakes - 1 - j];
            ok = pk_map_add(&check->crowded, key_of(candidate, early->hash, false), early);
            if (ok && late->marks)
                ok = pk_map_add(&check->crowded, key_of(candidate, late->hash, true), late);
        }
    }
    return ok;
}

/* A marked record also stands for the hashes that other releases of clang give its function. */
static const struct pk_record *find_counts(const struct check *check,
                                           const struct pk_candidate *candidate, uint64_t hash)
{
    if (candidate->nnamesakes > FEW_NAMESAKES) {
        const struct pk_record *record =
            pk_map_get(&check->crowded, key_of(candidate, hash, false));
        return record ? record : pk_map_get(&check->crowded, key_of(candidate, hash, true));
    }
    const struct pk_record *alias = NULL;
    for (uint32_t i = 0; i < candidate->nnamesakes; i++) {
        const struct pk_record *record = &candidate->namesakes[i];
        if (record->hash == hash)
            return record;
        if (record->marks && !((record->hash ^ hash) & PK_HASH_V4_BITS))
            alias = record;
    }
    return alias;
}

static pk_position start_of(const struct pk_cov_instance *instance)
{
    const struct pk_cov_part *body = &instance->parts[instance->body];
    return body->nregions ? body->regions->start : instance->first->start;
}

static pk_position end_of(const struct pk_cov_instance *instance)
{
    const struct pk_cov_part *body = &instance->parts[instance->body];
    pk_position end = start_of(instance);
    for (uint32_t i = 0; i < body->nregions; i++)
        end = PK_MAX(end, body->regions[i].end);
    return end;
}

/* What tells two compilers' mappings of one function apart. */
static void describe_build(const struct pk_cov_instance *instance, struct pk_candidate *candidate)
{

    for (const struct pk_cov_part *part = instance->parts;
         part < instance->parts + instance->nparts; part++)
        for (uint32_t i = 0; i < part->nbranches; i++)
            for (size_t side = 0; side < PK_NSIDES; side++)
                candidate->nlive_sides += !part->branches[i].is_folded[side];
}

static struct pk_error *check_entry(struct checker *checker, const struct pk_cov_entry *entry,
                                    const struct pk_record *counts, bool has_namesakes,
                                    struct pk_candidate *candidate)
{
    struct pk_cov_instance instance;
    pk_arena_reset(&checker->scratch);
    struct pk_error *err =
        pk_cov_decode(&checker->decoder, &entry->record, counts, &checker->scratch, &instance);
    candidate->is_empty = !instance.first;
    if (err || candidate->is_empty)
        return err;
    candidate->paths = pk_arena_array(&checker->kept, instance.nparts, sizeof *candidate->paths);
    if (!candidate->paths)
        return pk_error_nomem();
    for (uint32_t i = 0; i < instance.nparts; i++)
        candidate->paths[i] = instance.parts[i].path;
    candidate->first_path = instance.parts->path;
    candidate->name_index = entry->first_namesake->index;
    candidate->nparts = instance.nparts;
    candidate->body = instance.body;
    candidate->start = start_of(&instance);
    candidate->end = end_of(&instance);
    if (has_namesakes)
        describe_build(&instance, candidate);
    candidate->nregions = (uint32_t)instance.nregions;
    candidate->has_counters = instance.has_counters;
    candidate->has_negative_count = instance.has_negative_count;
    candidate->has_broken_decision = instance.has_broken_decision;
    candidate->counts = instance.lacks_counters ? NULL : counts;
    candidate->ran = candidate->counts && pk_record_max_count(counts);
    return NULL;
}

static struct pk_error *check_entries(void *context, unsigned thread, size_t item)
{
    struct check *check = context;
    const struct pk_cov_counts *counts = check->coverage->options.counts;
    size_t end = PK_MIN((item + 1) * ENTRIES_PER_ITEM, check->catalog->entries.count);
    struct pk_error *err = NULL;
    for (size_t i = item * ENTRIES_PER_ITEM; i < end && !err; i++) {
        const struct pk_cov_entry *entry = check->catalog->entries.items[i];
        struct pk_candidate *candidate = &check->candidates[i];
        if (i + 4 < end) {
            pk_prefetch(check->catalog->entries.items[i + 4], 3 * PK_CACHE_LINE_NBYTES);
            if (candidate[4].namesakes)
                pk_prefetch(candidate[4].namesakes, sizeof *candidate->namesakes);
            __builtin_prefetch(candidate[2].namesakes ? candidate[2].namesakes->counts : NULL);
        }
        if (counts) {
            candidate->namesakes = counts->records[counts->twins[i]];
            candidate->nnamesakes = candidate->namesakes != NULL;
            if (candidate->namesakes)
                atomic_store_explicit(&check->coverage->names[entry->first_namesake->index],
                                      candidate->namesakes->name, memory_order_relaxed);
        } else if (entry != entry->first_namesake) {
            candidate->namesakes = check->candidates[entry->first_namesake->index].namesakes;
            candidate->nnamesakes = check->candidates[entry->first_namesake->index].nnamesakes;
        }
        err = check_entry(&check->checkers[thread], entry,
                          find_counts(check, candidate, entry->record.hash),
                          check->catalog->uses.items[i].has_namesakes, candidate);
    }
    return err;
}

static size_t nitems_for(size_t count)
{
    return (count + ENTRIES_PER_ITEM - 1) / ENTRIES_PER_ITEM;
}

static struct pk_error *check_all(struct pk_coverage *coverage,
                                  const struct pk_instr_profile *profile,
                                  struct pk_candidate *candidates)
{
    unsigned nthreads = coverage->options.nthreads;
    struct check check; /* only the threads in use are set */
    check.coverage = coverage;
    check.catalog = coverage->catalog;
    check.profile = profile;
    check.candidates = candidates;
    check.crowded = (struct pk_map){0};
    atomic_init(&check.has_crowds, false);
    for (unsigned i = 0; i < nthreads; i++)
        check.checkers[i] = (struct checker){.decoder = coverage->decoder};
    struct pk_error *err =
        profile ? pk_for_each(nthreads, nitems_for(profile->records.count), find_namesakes, &check)
                : NULL;
    if (!err && check.has_crowds && !index_crowds(&check))
        err = pk_error_nomem();
    if (!err)
        err =
            pk_for_each(nthreads, nitems_for(check.catalog->entries.count), check_entries, &check);
    pk_map_free(&check.crowded);
    for (unsigned i = 0; i < nthreads; i++) {
        pk_cov_decoder_free(&check.checkers[i].decoder);
        pk_arena_free(&check.checkers[i].scratch);
        pk_arena_adopt(&coverage->arena, &check.checkers[i].kept);
    }
    return err;
}

/* A program can have both kinds of counter, and its profile then passes for IR. */
static struct pk_error *check_kind(const struct pk_instr_profile *profile,
                                   const struct pk_candidate *candidates, size_t count)
{
    if (!profile || !(profile->origin.flags & PK_FLAG_IR) || !profile->records.count)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (candidates[i].counts)
            return NULL;
    return pk_errorf(PK_ERR_CONFLICT, "the profile has IR counters, which are for optimization; "
                                      "coverage needs one from a run of these binaries");
}

static bool keep_extents(struct pk_coverage *coverage, const struct pk_candidate *candidates)
{
    size_t count = coverage->catalog->entries.count;
    coverage->extents = pk_arena_zeros(&coverage->arena, count, sizeof *coverage->extents);
    for (size_t i = 0; coverage->extents && i < count; i++)
        if (!candidates[i].is_empty)
            coverage->extents[i] = (struct pk_cov_extent){
                .file = candidates[i].files[candidates[i].body],
                .lines = {pk_line_at(candidates[i].start), pk_line_at(candidates[i].end)}};
    return coverage->extents != NULL;
}

static bool arrange(struct pk_coverage *coverage, struct pk_candidate *candidates)
{
    return pk_cov_find_files(coverage, candidates) && pk_cov_choose(coverage, candidates) &&
           pk_cov_fill_files(coverage) &&
           (!coverage->options.keeps_extents || keep_extents(coverage, candidates));
}

static void note_flaw(struct pk_cov_flaw *flaw, bool has_it, const struct pk_cov_function *function)
{
    if (has_it && !flaw->count++)
        flaw->first = function;
}

struct pk_error *pk_coverage_init(struct pk_coverage *coverage,
                                  const struct pk_cov_catalog *catalog,
                                  const struct pk_instr_profile *profile,
                                  const struct pk_cov_options *options)
{
    *coverage = (struct pk_coverage){.options = *options, .catalog = catalog};
    size_t count = catalog->entries.count;
    struct pk_arena scratch = {0};
    struct pk_candidate *candidates = pk_arena_zeros(&scratch, count, sizeof *candidates);
    coverage->names = pk_arena_zeros(&coverage->arena, count, sizeof *coverage->names);
    if (!candidates || !coverage->names) {
        pk_arena_free(&scratch);
        return pk_error_nomem();
    }
    if (profile) {
        coverage->is_single_byte = profile->origin.flags & PK_FLAG_SINGLE_BYTE;
        coverage->decoder.is_old_profile = pk_may_have_old_bit_order(profile);
    } else if (options->counts) {
        coverage->is_single_byte = options->counts->is_single_byte;
        coverage->decoder.is_old_profile = options->counts->is_old_profile;
    }
    struct pk_error *err = check_all(coverage, profile, candidates);
    if (!err)
        err = check_kind(profile, candidates, count);
    bool looks_ahead = options->expects_names && options->nthreads > 1;
    if (!err && !(looks_ahead ? pk_cov_find_names_during(coverage, arrange, candidates)
                              : arrange(coverage, candidates)))
        err = pk_error_nomem();
    for (size_t i = 0; !err && i < coverage->functions.count; i++) {
        const struct pk_cov_function *function = &coverage->functions.items[i];
        const struct pk_candidate *candidate = &candidates[function->entry_index];
        coverage->is_in_profile |= candidate->namesakes != NULL;
        note_flaw(&coverage->negative_counts, candidate->has_negative_count, function);
        note_flaw(&coverage->broken_decisions, candidate->has_broken_decision, function);
    }
    pk_arena_free(&scratch);
    return err;
}

void pk_coverage_free(struct pk_coverage *coverage)
{
    for (size_t i = 0; i < coverage->files.count; i++) {
        struct pk_cov_file *file = coverage->files.items[i];
        free(file->added.items);
        free(file->excluded.items);
        free(file->excluded_branches.items);
        free(file->covered_by_others.items);
    }
    pk_map_free(&coverage->reached_by_others);
    free((void *)coverage->files.items);
    free((void *)coverage->reported.items);
    free(coverage->mismatches.items);
    pk_arena_free(&coverage->arena);
    *coverage = (struct pk_coverage){0};
}
