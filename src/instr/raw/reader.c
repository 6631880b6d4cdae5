/*
 * This file has four parts: the layouts that a thread remembers, scanning a file (start from
 * pk_raw_scan() and scan_part()), the checks that only a merge makes, and expanding a run.
 */
#include "instr/raw/reader.h"

#include "instr/meaning.h"
#include "instr/raw/correlation.h"

/* Beyond those of the latest file, a thread keeps this much of layouts. */
enum { MAX_KNOWN = 512, MAX_KNOWN_NBYTES = 8 << 20 };

void pk_raw_reader_init(struct pk_raw_reader *reader, struct pk_namer *namer,
                        struct pk_chunk_cache *cache)
{
    *reader = (struct pk_raw_reader){.kernels = pk_fastest_kernels(),
                                     .decoder = {.namer = namer, .cache = cache},
                                     .max_footprint_nbytes = MAX_KNOWN_NBYTES};
}

static void free_known(struct pk_known_layout *known)
{
    if (!known)
        return;
    pk_raw_layout_free(&known->layout);
    free(known);
}

void pk_raw_reader_free(struct pk_raw_reader *reader)
{
    for (size_t i = 0; i < reader->known.count; i++)
        free_known(reader->known.items[i]);
    free_known(reader->spare);
    free(reader->known.items);
    free(reader->runs.items);
    pk_map_free(&reader->addresses);
    pk_name_decoder_free(&reader->decoder);
}

/*
 * With too many layouts the last in the list goes, which takes no search. With too many bytes, the
 * one that was used longest ago goes, but none that the latest file used.
 */
struct pk_known_layout *pk_raw_stalest(const struct pk_raw_reader *reader)
{
    if (reader->known.count > MAX_KNOWN)
        return reader->known.items[reader->known.count - 1];
    struct pk_known_layout *stalest = NULL;
    for (size_t i = 0;
         reader->footprint_nbytes > reader->max_footprint_nbytes && i < reader->known.count; i++) {
        struct pk_known_layout *known = reader->known.items[i];
        if (known->last_scan < (stalest ? stalest->last_scan : reader->nscans))
            stalest = known;
    }
    return stalest;
}

void pk_raw_forget(struct pk_raw_reader *reader, struct pk_known_layout *known)
{
    size_t index = --reader->known.count;
    while (reader->known.items[index] != known)
        index--;
    reader->known.items[index] = reader->known.items[reader->known.count];
    reader->footprint_nbytes -= known->layout.footprint_nbytes;
    free_known(reader->spare);
    reader->spare = known;
    known->sums = NULL; /* they lie in the layout's arena, which the next layout will reuse */
}

void pk_raw_forget_stale(struct pk_raw_reader *reader)
{
    for (struct pk_known_layout *known; (known = pk_raw_stalest(reader));)
        pk_raw_forget(reader, known);
}

static struct pk_known_layout *find_layout(struct pk_raw_reader *reader,
                                           const struct pk_raw_part *part, struct pk_cursor *c)
{
    /* Only the newest are tried, or a file of many parts would take quadratic time. */
    size_t oldest = reader->known.count - PK_MIN(reader->known.count, MAX_KNOWN);
    for (size_t i = reader->known.count; i > oldest; i--)
        if (pk_raw_layout_matches(&reader->known.items[i - 1]->layout, part, reader->kernels))
            return reader->known.items[i - 1];

    if (pk_is_worth_sharing(reader->shared, part)) {
        struct pk_known_layout *common =
            pk_shared_layout_of(reader->shared, part, c, &reader->decoder, reader->kernels);
        if (common || c->err)
            return common;
    }
    if (!reader->spare)
        reader->spare = calloc(1, sizeof *reader->spare);
    struct pk_known_layout *known = reader->spare;
    if (!pk_cursor_allocated(c, known != NULL) ||
        !pk_raw_layout_decode(&known->layout, part, c, &reader->decoder) ||
        !pk_cursor_allocated(c, PK_VEC_PUSH(&reader->known, known)))
        return NULL;
    reader->spare = NULL;
    reader->footprint_nbytes += known->layout.footprint_nbytes;
    return known;
}

static struct pk_known_layout *layout_of(struct pk_raw_reader *reader,
                                         const struct pk_raw_part *part, struct pk_cursor *c)
{
    struct pk_known_layout *known = find_layout(reader, part, c);
    if (known && !known->shared)
        known->last_scan = reader->nscans;
    return known;
}

/* Counters that are such words already, as nearly all are, stay in the file and are not copied. */
static const uint8_t *counters_as_words(const struct pk_raw_part *part, struct pk_arena *arena)
{
    const uint8_t *bytes = part->counters.data;
    if (part->counter_nbytes == 8 && part->big_endian == PK_HOST_IS_BIG_ENDIAN)
        return bytes;
    uint64_t *words = pk_arena_array(arena, part->counters.count, sizeof *words);
    for (size_t i = 0; words && i < part->counters.count; i++) /* a byte is cleared when it runs */
        words[i] =
            part->counter_nbytes == 1 ? !bytes[i] : pk_load64(bytes + i * 8, part->big_endian);
    return (const uint8_t *)words;
}

/* The OR of all counts is no less than the largest, and is cheaper to find with vectors. */
static uint64_t bound_of(const struct pk_raw_run *run, const struct pk_kernels *kernels)
{
    uint64_t bits = 0;
    for (size_t start = 0, count; start < run->part.counters.count; start += count) {
        count = PK_MIN(run->part.counters.count - start, PK_SHED_NBYTES / 8);
        bits |= kernels->or_all(run->counters + start * 8, count);
        pk_raw_shed(&run->part, &run->part.counters, run->part.counter_nbytes, start, count);
    }
    for (const struct pk_raw_site *site = run->sites; site; site = site->next)
        for (size_t i = 0; i < site->site.count; i++)
            bits |= site->site.values[i].count;
    return bits;
}

static bool any_ran(const pk_counter_span_list *spans, const uint8_t *items, size_t item_nbytes)
{
    for (size_t i = 0; i < spans->count; i++)
        for (size_t at = spans->items[i].start * item_nbytes;
             at < spans->items[i].end * item_nbytes; at++)
            if (items[at])
                return true;
    return false;
}

static bool unclaimed_counters_ran(const struct pk_raw_run *run)
{
    return any_ran(&run->known->layout.unclaimed_counters, run->counters, sizeof(uint64_t));
}

/*
 * Counters that no record claims may be those of objects that were built for correlation, or dead
 * ones. So the binary is needed only if any of them ran.
 */
static bool correlate_unclaimed(struct pk_raw_reader *reader, struct pk_raw_run *run,
                                const struct pk_name *build_id, struct pk_cursor *c, size_t start)
{
    if (!run->known->layout.unclaimed_counters.count)
        return true;
    struct pk_cursor trial = *c;
    if (pk_correlate(reader->correlator, &run->part, build_id, &trial, start)) {
        run->known = layout_of(reader, &run->part, c);
        return run->known != NULL;
    }
    if (unclaimed_counters_ran(run) || trial.err->kind == PK_ERR_NOMEM)
        c->err = trial.err;
    else
        pk_error_free(trial.err);
    return !c->err;
}

/*
 * After correlation, whatever ran should have a function. But DWARF never describes the few
 * functions that the compiler invents, so with it unclaimed counters draw only a warning.
 */
static void refuse_unclaimed(const struct pk_raw_run *run, struct pk_cursor *c, size_t start)
{
    const struct pk_correlation *correlation = run->part.correlation;
    if (!correlation)
        return;
    if (correlation->kind == PK_BY_BINARY && unclaimed_counters_ran(run))
        pk_cursor_fail(c, PK_ERR_CONFLICT, PK_SAY_CANNOT_CORRELATE, start,
                       "counters that ran belong to no function of the profile or its binary; "
                       "build all objects with the same -profile-correlate");
    if (any_ran(&run->known->layout.unclaimed_bitmap, run->part.bitmap.data, 1))
        pk_cursor_fail(c, PK_ERR_CONFLICT, PK_SAY_CANNOT_CORRELATE, start,
                       "the binary does not describe its MC/DC bitmaps; build it with "
                       "-profile-correlate=binary");
}

static bool scan_part(struct pk_raw_reader *reader, struct pk_cursor *c,
                      struct pk_instr_profile *profile)
{
    struct pk_raw_run run;
    struct pk_extras *extras = &profile->extras;
    size_t start = c->pos;
    size_t nearlier_ids = extras->binary_ids.count;
    if (!pk_raw_read_part(c, &run.part, reader->decoder.namer, &extras->binary_ids))
        return false;
    const struct pk_name *build_id =
        extras->binary_ids.count > nearlier_ids ? extras->binary_ids.items[nearlier_ids] : NULL;
    run.build_id = build_id;
    run.part.sheds_pages = c->file->is_mapped && pk_is_worth_sharing(reader->shared, &run.part);
    if (pk_raw_lacks_records(&run.part) &&
        !pk_correlate(reader->correlator, &run.part, build_id, c, start))
        return false;
    run.known = layout_of(reader, &run.part, c);
    run.counters = counters_as_words(&run.part, &profile->arena);
    if (!run.known || !pk_cursor_allocated(c, run.counters != NULL))
        return false;
    if (!run.part.correlation && !correlate_unclaimed(reader, &run, build_id, c, start))
        return false;
    refuse_unclaimed(&run, c, start);

    const struct pk_raw_layout *layout = &run.known->layout;
    run.sites = pk_raw_read_values(c, &run.part, layout, &profile->arena, &reader->addresses);
    if (c->err)
        return false;
    run.bound = bound_of(&run, reader->kernels);
    const pk_name_list *vtables = &layout->vtable_names;
    return pk_cursor_allocated(
        c, PK_VEC_PUSH(&reader->runs, run) &&
               PK_VEC_APPEND(&extras->vtable_names, vtables->items, vtables->count));
}

/* What follows a part must be another, and LLVM has its own words for one that is too short. */
static void expect_header(struct pk_cursor *c, const struct pk_raw_part *last)
{
    size_t nbytes = (2 + strlen((const char *)last->format->header)) * sizeof(uint64_t);
    size_t nleft = c->end - c->pos;
    if (nleft && nleft < nbytes)
        pk_cursor_fail(c, PK_ERR_TRUNCATED, PK_SAY_MALFORMED, c->pos,
                       PK_SAY_NO_ROOM_FOR_HEADER ": the %zu bytes after a whole profile are junk, "
                                                 "or another that is truncated",
                       nleft);
}

static int compare_calls(const void *left, const void *right)
{
    const struct pk_keyed *a = left;
    const struct pk_keyed *b = right;
    return a->key != b->key ? PK_COMPARE(a->key, b->key) : PK_COMPARE(a->number, b->number);
}

/* A file is one trace: its functions in the order of their timestamps. */
static bool add_trace(const struct pk_raw_reader *reader, struct pk_traces *traces)
{
    PK_VEC(struct pk_keyed) calls = {0};
    bool ok = true;
    for (size_t r = 0; r < reader->runs.count; r++) {
        const struct pk_raw_part *part = &reader->runs.items[r].part;
        size_t skipped = pk_raw_timestamp_ncounters(part);
        const struct pk_raw_layout *layout = &reader->runs.items[r].known->layout;
        for (size_t i = 0; ok && skipped && i < layout->nfunctions; i++) {
            const struct pk_raw_function *function = &layout->functions[i];
            if (!pk_raw_has_counters(layout, function))
                continue;
            size_t offset = (function->first_counter - skipped) * part->counter_nbytes;
            uint64_t time = pk_load64(part->counters.data + offset, part->big_endian);
            if (time != 0 && time != UINT64_MAX) /* what counters and bytes start as */
                ok = PK_VEC_PUSH(&calls,
                                 (struct pk_keyed){.key = time, .number = function->name->md5});
        }
    }
    if (ok && calls.count) {
        qsort(calls.items, calls.count, sizeof *calls.items, compare_calls);
        traces->nseen = 1;
        ok = PK_VEC_PUSH(&traces->list, (struct pk_trace){.weight = 1});
        for (size_t i = 0; ok && i < calls.count; i++)
            ok = PK_VEC_PUSH(&traces->list.items[0].md5s, calls.items[i].number);
    }
    free(calls.items);
    return ok;
}

struct pk_error *pk_raw_scan(struct pk_raw_reader *reader, const struct pk_file *file,
                             struct pk_instr_profile *profile)
{
    struct pk_cursor c = pk_cursor_of(file, PK_SAY_MALFORMED, PK_SAY_BAD_HEADER);
    reader->runs.count = 0;
    reader->nscans++;
    reader->sound_nbytes = 0;
    while (pk_cursor_has_more(&c) && scan_part(reader, &c, profile)) {
        pk_cursor_skip_zeros(&c);
        reader->sound_nbytes = c.pos;
        expect_header(&c, &reader->runs.items[reader->runs.count - 1].part);
    }
    if (c.err)
        return c.err;

    /* Modules from different compilers may share a file. It then counts as from the oldest. */
    profile->origin = (struct pk_origin){.encoding = PK_ENCODING_RAW, .version = PK_NEWEST_RAW};
    struct pk_flag_sum flags = {0};
    for (size_t i = 0; i < reader->runs.count; i++) {
        const struct pk_raw_part *part = &reader->runs.items[i].part;
        pk_flag_sum_add(&flags, part->origin.flags, reader->runs.items[i].known->layout.nfunctions);
        profile->origin.version = PK_MIN(profile->origin.version, part->origin.version);
        profile->shown_version = part->version_word;
    }
    profile->origin.flags = pk_flags_of_sum(flags);
    return add_trace(reader, &profile->extras.traces) ? NULL : pk_error_nomem();
}

static void find_impossible_count(const struct pk_raw_run *run, struct pk_cursor *c)
{
    const struct pk_raw_layout *layout = &run->known->layout;
    size_t counters_at = (size_t)(run->part.counters.data - c->file->data);
    for (size_t i = 0; i < layout->nfunctions && !c->err; i++) {
        const struct pk_raw_function *function = &layout->functions[i];
        c->function = function->name;
        for (size_t j = 0; pk_raw_has_counters(layout, function) && j < function->ncounts; j++) {
            size_t at = (function->first_counter + j) * sizeof(uint64_t);
            uint64_t count = pk_load_host64(run->counters + at);
            if (count > PK_LARGEST_PLAUSIBLE_COUNT)
                pk_cursor_fail(c, PK_ERR_MALFORMED, PK_SAY_OVERSIZED_COUNT, counters_at + at,
                               "%" PRIu64, count);
        }
    }
    c->function = NULL;
    size_t values_at =
        (size_t)(run->part.vtable_names.data - c->file->data) + run->part.vtable_names.count;
    for (const struct pk_raw_site *site = run->sites; site; site = site->next)
        for (size_t i = 0; i < site->site.count; i++)
            if (site->site.values[i].count > PK_LARGEST_PLAUSIBLE_COUNT)
                pk_cursor_fail(c, PK_ERR_MALFORMED, PK_SAY_OVERSIZED_COUNT, values_at,
                               "%" PRIu64 ", in the value data", site->site.values[i].count);
}

struct pk_error *pk_raw_check_counts(const struct pk_raw_reader *reader, const struct pk_file *file)
{
    struct pk_cursor c = pk_cursor_of(file, PK_SAY_MALFORMED, PK_SAY_BAD_HEADER);
    const struct pk_raw_part *first = NULL;
    for (size_t i = 0; i < reader->runs.count && !c.err; i++) {
        const struct pk_raw_run *run = &reader->runs.items[i];
        if (!run->known->layout.nfunctions)
            continue;
        first = first ? first : &run->part;
        struct pk_unlikeness unlike =
            pk_compare_meanings(run->part.origin.flags, first->origin.flags);
        if (unlike.ours)
            pk_cursor_fail(&c, PK_ERR_CONFLICT, unlike.wording,
                           (size_t)(run->part.records.data - file->data),
                           "one module in it has %s counts, and an earlier one %s counts; build "
                           "them alike, or give each a file of its own with %%m",
                           unlike.ours, unlike.theirs);
        if (run->bound > PK_LARGEST_PLAUSIBLE_COUNT) /* or else no count need be looked at */
            find_impossible_count(run, &c);
    }
    return c.err;
}

/* A block is uniform if whole waves made nine tenths of its count. Spare bits are set. */
static bool add_uniformity(struct pk_record *record, const struct pk_raw_part *part, size_t index,
                           struct pk_arena *arena)
{
    record->uniformity_nbytes = (record->ncounts - 1) / 8 + 1;
    record->uniformity = pk_arena_alloc(arena, record->uniformity_nbytes);
    if (!record->uniformity)
        return false;
    memset(record->uniformity, 0xff, record->uniformity_nbytes);
    uint64_t first =
        (uint64_t)pk_raw_offset(part, index, part->shape.uniform_at, &part->uniform) / 8 +
        pk_raw_timestamp_ncounters(part);
    for (size_t i = 0; i < record->ncounts && first + i < part->uniform.count; i++) {
        uint64_t uniform = pk_load64(part->uniform.data + (first + i) * 8, part->big_endian);
        if (uniform < record->counts[i] - record->counts[i] / 10)
            record->uniformity[i / 8] &= (uint8_t)~(1U << i % 8);
    }
    return true;
}

bool pk_raw_expand(const struct pk_raw_run *run, struct pk_instr_profile *profile)
{
    const struct pk_raw_part *part = &run->part;
    const struct pk_raw_layout *layout = &run->known->layout;
    struct pk_raw_counts counts;
    if (!pk_raw_counts_init(&counts, layout, &profile->arena) ||
        !PK_VEC_RESERVE(&profile->records, layout->nfunctions))
        return false;
    memcpy(counts.counters, run->counters, part->counters.count * sizeof *counts.counters);
    memcpy(counts.bitmap, part->bitmap.data, part->bitmap.count);
    for (const struct pk_raw_site *site = run->sites; site; site = site->next)
        counts.sites[site->index] = site->site;
    for (size_t i = 0; i < layout->nfunctions; i++) {
        if (!layout->functions[i].ncounts)
            continue;
        struct pk_record *record = &profile->records.items[profile->records.count++];
        *record = pk_raw_layout_record(layout, i, &counts);
        if (part->uniform.count && !add_uniformity(record, part, i, &profile->arena))
            return false;
    }
    return true;
}
