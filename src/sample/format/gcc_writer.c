#include "sample/format/gcc.h"
#include "sample/summarize.h"

enum { WORKING_SET_NSTEPS = 128 };

struct writer {
    struct pk_sample_order *order;
    const struct pk_gcc_format *format;
    struct pk_sink *sink;
    struct pk_sink section; /* the current one, whose length must be written before it */
};

static void put_word(struct pk_sink *sink, uint64_t word)
{
    pk_put_le(sink, word, 4);
}

static void end_section(struct writer *w, uint32_t tag)
{
    put_word(w->sink, tag);
    put_word(w->sink, w->section.used / (w->format->counts_string_words ? 4 : 1));
    pk_put(w->sink, w->section.buffer, w->section.used);
    w->section.used = 0;
}

static void put_string(struct writer *w, struct pk_text text)
{
    size_t nbytes = w->format->counts_string_words ? (text.length | 3) + 1 : text.length + 1;
    put_word(&w->section, nbytes / (w->format->counts_string_words ? 4 : 1));
    pk_put(&w->section, text.data, text.length);
    pk_put_le(&w->section, 0, nbytes - text.length);
}

static struct pk_provenance provenance_of(const struct writer *w, uint64_t function)
{
    const struct pk_provenance *known = pk_map_get(&w->order->profile->provenance, function);
    return known ? *known : (struct pk_provenance){0};
}

static int compare_names(const void *a, const void *b)
{
    return pk_name_compare(*(struct pk_name *const *)a, *(struct pk_name *const *)b);
}

/*
 * Writes each source file once, and leaves them sorted in files, where put_name() finds their
 * numbers.
 */
static bool put_source_files(struct writer *w, pk_name_list *files)
{
    for (size_t i = 0; i < w->order->functions.count; i++) {
        const struct pk_name *file =
            provenance_of(w, w->order->functions.items[i]->md5).source_file;
        if (file && !PK_VEC_PUSH(files, (struct pk_name *)file))
            return false;
    }
    if (files->count)
        qsort(files->items, files->count, sizeof(void *), compare_names);
    size_t ndistinct = 0;
    for (size_t i = 0; i < files->count; i++)
        if (!i || files->items[i] != files->items[i - 1])
            files->items[ndistinct++] = files->items[i];
    files->count = ndistinct;
    put_word(&w->section, ndistinct);
    for (size_t i = 0; i < ndistinct; i++)
        put_string(w, pk_name_text(files->items[i]));
    return true;
}

static void put_name(struct writer *w, struct pk_text name, const struct pk_name *file,
                     const pk_name_list *files)
{
    put_string(w, name);
    if (!w->format->has_provenance)
        return;
    struct pk_name **found = file && files->count ? bsearch(&file, files->items, files->count,
                                                            sizeof(void *), compare_names)
                                                  : NULL;
    put_word(&w->section, found ? (uint64_t)(found - files->items) : PK_GCC_NO_SOURCE_FILE);
}

/* GCC takes index 0 for "no name", so the table starts with an empty one and ranks count from 1. */
static bool write_names(struct writer *w)
{
    pk_name_list files = {0};
    bool ok = !w->format->has_provenance || put_source_files(w, &files);
    put_word(&w->section, w->order->functions.count + 1);
    put_name(w, pk_text_of(""), NULL, &files);
    for (size_t i = 0; i < w->order->functions.count; i++) {
        const struct pk_ranked_function *function = w->order->functions.items[i];
        put_name(w, pk_name_text(function->name), provenance_of(w, function->md5).source_file,
                 &files);
    }
    end_section(w, PK_GCC_TAG_NAMES);
    free(files.items);
    return ok;
}

static void put_location(struct pk_sink *sink, uint64_t location)
{
    put_word(sink,
             pk_line_of(location) << PK_GCC_DISCRIMINATOR_NBITS | pk_discriminator_of(location));
}

PK_NEVER_INLINE static void put_lines(struct writer *w, const struct pk_counts *body)
{
    struct pk_sink *sink = &w->section;
    for (size_t next = 0; next < body->count;) {
        struct pk_ranked_site site = pk_next_site(w->order, body, &next);
        if (w->format->omits_call_targets)
            site.ntargets = 0;
        put_location(sink, site.location);
        put_word(sink, site.ntargets);
        pk_put_le64(sink, site.count);
        for (size_t i = 0; i < site.ntargets; i++) {
            put_word(sink, PK_GCC_CALL_TARGET);
            pk_put_le64(sink, site.targets[i].function->rank + 1ULL);
            pk_put_le64(sink, site.targets[i].count);
        }
    }
}

static void put_function(struct writer *w, const struct pk_node *node)
{
    const struct pk_samples *samples = &node->samples;
    put_word(&w->section, node->rank + 1ULL);
    put_word(&w->section, pk_counts_nlocations(&samples->body));
    put_word(&w->section, samples->inlinees.count);
    put_lines(w, &samples->body);
    for (size_t i = 0; i < samples->inlinees.count; i++) {
        put_location(&w->section, samples->inlinees.items[i]->location);
        put_function(w, samples->inlinees.items[i]);
    }
}

static void write_functions(struct writer *w)
{
    put_word(&w->section, w->order->contexts.count);
    for (size_t i = 0; i < w->order->contexts.count; i++) {
        const struct pk_node *node = w->order->contexts.items[i];
        pk_put_le64(&w->section, node->samples.head);
        if (w->format->has_provenance)
            pk_put_le64(&w->section, provenance_of(w, node->function).timestamp);
        put_function(w, node);
    }
    end_section(w, PK_GCC_TAG_FUNCTIONS);
}

static void write_summary(struct pk_sink *sink, const struct pk_sample_summary *summary)
{
    const struct pk_summary_totals *totals = &summary->totals;
    const uint64_t fields[] = {totals->total,   totals->max_count,  totals->max_function_count,
                               totals->ncounts, totals->nfunctions, summary->ncutoffs};
    put_word(sink, PK_GCC_TAG_SUMMARY);
    for (size_t i = 0; i < PK_COUNT_OF(fields); i++)
        pk_put_le64(sink, fields[i]);
    for (size_t i = 0; i < summary->ncutoffs; i++) {
        put_word(sink, summary->cutoffs[i].share);
        pk_put_le64(sink, summary->cutoffs[i].min_count);
        pk_put_le64(sink, summary->cutoffs[i].ncounts);
    }
}

/* A summary in equal steps, from which GCC 8 and older take their threshold for hot code. */
static bool write_working_set(struct writer *w)
{
    uint32_t shares[WORKING_SET_NSTEPS];
    for (uint32_t i = 0; i < WORKING_SET_NSTEPS; i++)
        shares[i] = (i + 1) * PK_CUTOFF_SCALE / WORKING_SET_NSTEPS;
    const struct pk_sample_summary *summary =
        pk_sample_summarize_at(w->order->profile, false, shares, WORKING_SET_NSTEPS);
    for (size_t i = 0; summary && i < WORKING_SET_NSTEPS; i++) {
        put_word(&w->section, summary->cutoffs[i].ncounts);
        pk_put_le64(&w->section, summary->cutoffs[i].min_count);
    }
    end_section(w, PK_GCC_TAG_WORKING_SET);
    return summary != NULL;
}

/* Returns a location that does not fit in a word, or 0. */
static uint64_t find_wide_location(const struct pk_samples *samples)
{
    const uint64_t spare_bits = ~pk_location(UINT16_MAX, UINT16_MAX);
    for (size_t i = 0; i < samples->body.count; i++)
        if (samples->body.items[i].location & spare_bits)
            return samples->body.items[i].location;
    for (size_t i = 0; i < samples->inlinees.count; i++) {
        const struct pk_node *inlinee = samples->inlinees.items[i];
        uint64_t wide = inlinee->location & spare_bits ? inlinee->location
                                                       : find_wide_location(&inlinee->samples);
        if (wide)
            return wide;
    }
    return 0;
}

static struct pk_error *check_fit(const struct pk_sample_order *order, const char *path)
{
    if (order->nnameless)
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "%s: " PK_SAY_CANNOT_WRITE ": GCC needs names, and the "
                         "inputs have only the MD5s of %zu",
                         path, order->nnameless);
    for (size_t i = 0; i < order->contexts.count; i++) {
        const struct pk_node *node = order->contexts.items[i];
        uint64_t wide = find_wide_location(&node->samples);
        if (wide)
            return pk_errorf(PK_ERR_UNSUPPORTED,
                             "%s: " PK_SAY_CANNOT_WRITE ": GCC has 16 bits each for a line and a "
                             "discriminator, too few for %" PRIu32 ".%" PRIu32 " in %s",
                             path, pk_line_of(wide), pk_discriminator_of(wide),
                             order->functions.items[node->rank]->name->text);
    }
    return NULL;
}

struct pk_error *pk_sample_write_gcc(struct pk_sample_order *order,
                                     const struct pk_sample_write_options *options,
                                     struct pk_sink *sink)
{
    struct writer w = {.order = order,
                       .format = pk_gcc_format(options->gcc_version),
                       .sink = sink,
                       .section = PK_MEMORY_SINK};
    struct pk_error *err = check_fit(order, options->path);
    if (err)
        return err;
    const struct pk_sample_summary *summary = pk_sample_summarize(order->profile, false);
    if (!summary)
        return pk_error_nomem();
    put_word(sink, PK_GCC_MAGIC);
    put_word(sink, w.format->version);
    put_word(sink, 0);
    if (w.format->has_provenance)
        write_summary(sink, summary);
    bool ok = write_names(&w);
    write_functions(&w);
    put_word(&w.section, 0); /* no modules */
    end_section(&w, PK_GCC_TAG_MODULES);
    ok = write_working_set(&w) && ok && !w.section.errnum;
    pk_sink_free(&w.section);
    return ok ? NULL : pk_error_nomem();
}
