/*
 * names.c - the names of functions, which a record gives only as an MD5.
 *
 * The profile has those that ran. For the rest, threads inflate the binaries' chunks of names and
 * hash every name in them, until none is missing.
 */
#include "base/threads.h"
#include "coverage/candidates.h"

enum { BATCH = 512 };

struct inflation {
    _Alignas(PK_CACHE_LINE_NBYTES) struct pk_inflater inflater;
    struct pk_arena arena;
};

struct search {
    struct pk_coverage *coverage;
    bool *is_missing; /* by the index of a name: it is wanted, and the profile lacks it; or NULL */
    atomic_size_t nmissing;
    struct inflation threads[PK_MAX_THREADS];
};

static bool take_names(struct search *search, struct pk_arena *arena, const struct pk_text *texts,
                       size_t count)
{
    uint64_t md5s[BATCH];
    pk_md5_each(texts, count, md5s);
    const struct pk_cov_entry *entries[BATCH];
    pk_cov_find_entries(search->coverage->catalog, md5s, count, entries);
    size_t nfound = 0;
    for (size_t i = 0; i < count; i++) {
        if (!entries[i] || (search->is_missing && !search->is_missing[entries[i]->index]))
            continue;
        const struct pk_name *_Atomic *place = &search->coverage->names[entries[i]->index];
        if (atomic_load_explicit(place, memory_order_relaxed))
            continue;
        const struct pk_name *none = NULL;
        const struct pk_name *name = pk_name_new(arena, texts[i], md5s[i]);
        if (!name)
            return false;
        nfound += atomic_compare_exchange_strong(place, &none, name);
    }
    atomic_fetch_sub(&search->nmissing, nfound);
    return true;
}

static struct pk_error *search_chunk(void *context, unsigned thread, size_t item)
{
    struct search *search = context;
    struct inflation *own = &search->threads[thread];
    const struct pk_cov_chunk *chunk = &search->coverage->catalog->chunks.items[item];
    if (!atomic_load(&search->nmissing))
        return NULL;
    const struct pk_file file = {.path = chunk->binary,
                                 .data = (const uint8_t *)chunk->stored.data,
                                 .size = chunk->stored.length,
                                 .origin = chunk->offset};
    struct pk_cursor c = pk_cursor_of(&file, PK_SAY_BAD_MAPPING, PK_SAY_BAD_MAPPING);
    struct pk_text rest = chunk->stored;
    if (!chunk->is_bare)
        rest = pk_inflate(&own->inflater, &c, pk_take_deflated(&c, "the names"),
                          "failed to uncompress data (zlib)");
    while (rest.length && !c.err) {
        struct pk_text texts[BATCH];
        size_t count = 0;
        while (rest.length && count < BATCH)
            texts[count++] = pk_text_cut(&rest, '\1');
        pk_cursor_allocated(&c, take_names(search, &own->arena, texts, count));
    }
    return c.err;
}

/* Only the threads in use are set, since that is much less memory to touch. */
static void start_search(struct search *search, struct pk_coverage *coverage, size_t nmissing)
{
    search->coverage = coverage;
    atomic_init(&search->nmissing, nmissing);
    memset(search->threads, 0, coverage->options.nthreads * sizeof *search->threads);
}

static void end_search(struct search *search)
{
    for (unsigned i = 0; i < search->coverage->options.nthreads; i++) {
        pk_inflater_free(&search->threads[i].inflater);
        pk_arena_adopt(&search->coverage->arena, &search->threads[i].arena);
    }
    free(search->is_missing);
}

struct early_search {
    struct search search;
    bool (*step)(struct pk_coverage *, struct pk_candidate *);
    struct pk_candidate *candidates;
    bool step_succeeded;
};

static struct pk_error *step_or_search(void *context, unsigned thread, size_t item)
{
    struct early_search *early = context;
    if (item)
        return search_chunk(&early->search, thread, item - 1);
    early->step_succeeded = early->step(early->search.coverage, early->candidates);
    return NULL;
}

bool pk_cov_find_names_during(struct pk_coverage *coverage,
                              bool (*step)(struct pk_coverage *, struct pk_candidate *),
                              struct pk_candidate *candidates)
{
    const struct pk_cov_catalog *catalog = coverage->catalog;
    size_t nmissing = catalog->by_md5.count;
    for (size_t i = 0; i < catalog->entries.count; i++)
        nmissing -= atomic_load_explicit(&coverage->names[i], memory_order_relaxed) != NULL;
    struct early_search early;
    early.step = step;
    early.candidates = candidates;
    early.search.is_missing = NULL;
    start_search(&early.search, coverage, nmissing);
    pk_error_free(pk_for_each(coverage->options.nthreads,
                              1 + (nmissing ? catalog->chunks.count : 0), step_or_search, &early));
    end_search(&early.search);
    return early.step_succeeded;
}

static bool is_wanted(const struct pk_cov_function *function, bool wants_all)
{
    return wants_all || pk_cov_home(function)->is_reported || function->files[0]->is_reported;
}

static const struct pk_name *name_of(const struct pk_coverage *coverage,
                                     const struct pk_cov_function *function)
{
    return atomic_load_explicit(&coverage->names[function->name_index], memory_order_relaxed);
}

static struct pk_error *search_chunks(struct pk_coverage *coverage, bool wants_all)
{
    struct search search;
    search.is_missing = calloc(coverage->catalog->entries.count + 1, sizeof *search.is_missing);
    if (!search.is_missing)
        return pk_error_nomem();
    size_t nmissing = 0;
    for (size_t i = 0; i < coverage->functions.count; i++) {
        const struct pk_cov_function *function = &coverage->functions.items[i];
        if (!is_wanted(function, wants_all) || name_of(coverage, function))
            continue;
        nmissing += !search.is_missing[function->name_index];
        search.is_missing[function->name_index] = true;
    }
    start_search(&search, coverage, nmissing);
    struct pk_error *err =
        pk_for_each(coverage->options.nthreads, nmissing ? coverage->catalog->chunks.count : 0,
                    search_chunk, &search);
    if (!atomic_load(&search.nmissing)) { /* one thread alone might not have met that fault */
        pk_error_free(err);
        err = NULL;
    }
    end_search(&search);
    return err;
}

/* A static function's name starts with its file. That is dropped if it is the mapping's path. */
static const struct pk_name *without_file(struct pk_coverage *coverage, const struct pk_name *name,
                                          const struct pk_name *path)
{
    if (!path->length || name->length <= path->length + 1 ||
        memcmp(name->text, path->text, path->length) != 0)
        return name;
    return pk_name_new(&coverage->arena, pk_text_from(pk_name_text(name), path->length + 1),
                       name->md5);
}

struct pk_error *pk_coverage_find_names(struct pk_coverage *coverage, bool wants_all)
{
    struct pk_error *err = search_chunks(coverage, wants_all);
    for (size_t i = 0; !err && i < coverage->functions.count; i++) {
        struct pk_cov_function *function = &coverage->functions.items[i];
        const struct pk_cov_record *record = &function->entry->record;
        if (!is_wanted(function, wants_all))
            continue;
        if (i + 8 < coverage->functions.count)
            pk_prefetch(name_of(coverage, function + 8), PK_CACHE_LINE_NBYTES);
        const struct pk_name *name = name_of(coverage, function);
        if (!name)
            return pk_errorf(PK_ERR_MALFORMED,
                             "%s: malformed instrumentation profile data: function name is empty: "
                             "the binary has no name for the function at %s:%" PRIu32
                             " (offset %" PRIu64 ")",
                             record->binary, pk_cov_home(function)->path.data,
                             pk_line_at(function->start), record->offset);
        if (!(function->name = without_file(coverage, name, function->first_path)))
            err = pk_error_nomem();
    }
    return err;
}
