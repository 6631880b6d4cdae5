/*
 * The header holds the offsets of all that follows, and the file may go into a pipe, where nothing
 * can be patched later. So measure() first groups the records by name, chains the names and adds up
 * their sizes. Threads then encode the chains in pieces, which are written in order. The table of
 * where each chain starts comes after them, when that is known.
 */
#include "base/llvm/chains.h"
#include "base/threads.h"
#include "instr/format/indexed.h"
#include "instr/format/llvm_order.h"
#include "io/ordered.h"
#include "os/pages.h"

enum {
    ENTRY_HEADER_NBYTES = 24, /* MD5, name size, data size */
    CHAIN_HEADER_NBYTES = 2,
    LOOKAHEAD = 8,

    BUCKETS_PER_PIECE = 512,
    SUMMARY_NBYTES = (2 + PK_SUMMARY_NFIELDS + PK_DEFAULT_NCUTOFFS * PK_SUMMARY_CUTOFF_NWORDS) * 8,
};

struct scratch {
    PK_VEC(uint32_t) functions; /* of a piece, in the order of the file */
    struct pk_arena arena;
    char keep_neighbours_apart[PK_CACHE_LINE_NBYTES];
};

struct writer {
    const struct pk_instr_profile *profile;
    const struct pk_indexed_format *format;
    struct pk_sink *sink;
    struct pk_arena arena;
    unsigned nthreads;
    struct scratch *scratch; /* of each thread */
    size_t *first_functions; /* of each range of records */
    uint32_t *first_records; /* of each function, and then the end */
    uint64_t *md5s;
    size_t nfunctions;
    _Atomic uint64_t entries_nbytes;
    struct pk_chains chains;
    uint32_t *chain_offsets; /* of each bucket, in its piece */
    uint64_t *piece_nbytes;
    uint64_t chains_start, chains_end;
    struct pk_summary
        *summaries[2]; /* of each thread; the second has the context-sensitive records */
    struct pk_summary_totals totals[2];
    struct pk_cutoff cutoffs[2][PK_DEFAULT_NCUTOFFS];
    size_t nsummaries;
    struct pk_sink vtable_names;
    struct pk_heap_section *heap_section; /* or NULL */
};

static uint64_t padded(uint64_t nbytes)
{
    return nbytes + pk_padding8(nbytes);
}

static uint64_t record_nbytes(const struct pk_indexed_format *format,
                              const struct pk_record *record)
{
    uint64_t nbytes = 16 + (uint64_t)record->ncounts * 8 + pk_value_block_nbytes(record);
    if (format->bitmaps != PK_NO_BITMAPS)
        nbytes += 8 + (format->bitmaps == PK_BITMAP_PACKED ? padded(record->bitmap_nbytes)
                                                           : (uint64_t)record->bitmap_nbytes * 8);
    if (format->has_uniformity)
        nbytes += 8 + padded(record->uniformity_nbytes);
    return nbytes;
}

static bool starts_function(const struct writer *w, size_t index)
{
    const struct pk_record *records = w->profile->records.items;
    return !index || records[index].name != records[index - 1].name;
}

static struct pk_error *count_functions(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct writer *w = context;
    size_t count = 0;
    for (size_t i = range.start; i < range.end; i++)
        count += starts_function(w, i);
    w->first_functions[range.index + 1] = count;
    return NULL;
}

static struct pk_error *measure_records(void *context, unsigned thread, struct pk_range range)
{
    struct writer *w = context;
    size_t function = w->first_functions[range.index];
    uint64_t nbytes = 0;
    for (size_t i = range.start; i < range.end; i++) {
        const struct pk_record *record = &w->profile->records.items[i];
        if (i + LOOKAHEAD < range.end) {
            __builtin_prefetch(record[LOOKAHEAD].name);
            __builtin_prefetch(record[LOOKAHEAD].counts);
        }
        if (starts_function(w, i)) {
            w->first_records[function] = (uint32_t)i;
            w->md5s[function++] = record->name->md5;
            nbytes += ENTRY_HEADER_NBYTES + record->name->length;
        }
        nbytes += record_nbytes(w->format, record);
        /* By the bit alone, as LLVM does, though in a front-end hash it means nothing. */
        pk_instr_summarize(&w->summaries[!!(record->hash & PK_HASH_CONTEXT_SENSITIVE)][thread],
                           record);
    }
    w->entries_nbytes += nbytes;
    return NULL;
}

static bool chain_functions(struct writer *w)
{
    size_t count = w->profile->records.count;
    size_t nranges = pk_nranges(count, PK_RECORDS_PER_RANGE);
    w->first_functions = pk_arena_zeros(&w->arena, nranges + 1, sizeof *w->first_functions);
    w->first_records = pk_arena_array(&w->arena, count + 1, sizeof *w->first_records);
    w->md5s = pk_pages_alloc(count * sizeof *w->md5s);
    bool ok = w->first_functions && w->first_records && w->md5s;
    if (ok) {
        pk_for_records(w->profile, w->nthreads, count_functions, w);
        for (size_t i = 0; i < nranges; i++)
            w->first_functions[i + 1] += w->first_functions[i];
        w->nfunctions = w->first_functions[nranges];
        w->first_records[w->nfunctions] = (uint32_t)count;
        pk_for_records(w->profile, w->nthreads, measure_records, w);
        ok = pk_llvm_chains(&w->chains, w->md5s, w->nfunctions, &w->arena);
    }
    pk_pages_free(w->md5s, count * sizeof *w->md5s);
    return ok;
}

static bool encode_vtable_names(struct writer *w)
{
    pk_name_list names = w->profile->extras.vtable_names;
    names.items = pk_arena_copy(&w->arena, names.items, names.count, sizeof(void *));
    return names.items && pk_llvm_order_vtable_names(&names, &w->arena) &&
           pk_write_names(&w->vtable_names, &names) && !w->vtable_names.errnum;
}

static size_t header_nbytes(const struct pk_indexed_format *format)
{
    return sizeof(uint64_t) * (5U + format->has_memprof + format->has_binary_ids +
                               format->has_traces + format->has_vtable_names);
}

static bool make_scratch(struct writer *w)
{
    w->scratch = pk_arena_zeros(&w->arena, w->nthreads, sizeof *w->scratch);
    for (size_t i = 0; i < PK_COUNT_OF(w->summaries); i++)
        w->summaries[i] = pk_arena_zeros(&w->arena, w->nthreads, sizeof **w->summaries);
    return w->scratch && w->summaries[0] && w->summaries[1];
}

static void free_scratch(const struct writer *w)
{
    for (unsigned i = 0; w->scratch && w->summaries[0] && w->summaries[1] && i < w->nthreads; i++) {
        free(w->scratch[i].functions.items);
        pk_arena_free(&w->scratch[i].arena);
        pk_summary_free(&w->summaries[0][i]);
        pk_summary_free(&w->summaries[1][i]);
    }
}

static struct pk_error *measure(struct writer *w)
{
    if (w->profile->records.count >= PK_END_OF_CHAIN)
        return pk_errorf(PK_ERR_UNSUPPORTED, PK_SAY_TOO_LARGE ": it has 4 billion records");
    bool ok = make_scratch(w) && chain_functions(w) && encode_vtable_names(w);
    for (size_t i = 0; ok && i < w->nsummaries; i++) {
        pk_summary_join(w->summaries[i], w->nthreads);
        w->totals[i] = w->summaries[i]->totals;
        ok = pk_summary_cutoffs(w->summaries[i], pk_default_cutoffs, PK_DEFAULT_NCUTOFFS,
                                w->cutoffs[i]);
    }
    size_t nbuckets = w->chains.nbuckets;
    w->chain_offsets = pk_arena_array(&w->arena, nbuckets, sizeof *w->chain_offsets);
    w->piece_nbytes =
        pk_arena_zeros(&w->arena, pk_nranges(nbuckets, BUCKETS_PER_PIECE), sizeof *w->piece_nbytes);
    if (!ok || !w->chain_offsets || !w->piece_nbytes)
        return pk_error_nomem();
    size_t nchains = 0;
    for (size_t i = 0; i < nbuckets; i++)
        nchains += w->chains.heads[i] != PK_END_OF_CHAIN;
    w->chains_start = header_nbytes(w->format) + w->nsummaries * SUMMARY_NBYTES;
    w->chains_end = w->chains_start + nchains * CHAIN_HEADER_NBYTES + w->entries_nbytes;
    return NULL;
}

static bool has_traces(const struct writer *w)
{
    return w->format->has_traces && w->profile->origin.flags & PK_FLAG_TEMPORAL;
}

static uint64_t table_end(const struct writer *w)
{
    return padded(w->chains_end) + (2 + w->chains.nbuckets) * 8;
}

static inline void write_words(struct pk_sink *sink, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pk_put_le64(sink, words[i]);
}

/* Each version's header is a prefix of the newest one's. */
static void write_header(const struct writer *w)
{
    uint64_t table_at = padded(w->chains_end);
    uint64_t binary_ids_at = table_end(w) + pk_heap_section_nbytes(w->heap_section);
    uint64_t vtable_names_at =
        binary_ids_at + 8 + pk_binary_ids_nbytes(&w->profile->extras.binary_ids);
    uint64_t traces_at =
        vtable_names_at + (w->format->has_vtable_names ? 8 + padded(w->vtable_names.used) : 0);
    const uint64_t words[] = {
        PK_INDEXED_MAGIC,
        (uint64_t)w->profile->origin.flags << PK_FLAG_SHIFT | w->format->version,
        0, /* unused */
        0, /* the hash is MD5 */
        table_at,
        w->heap_section ? table_end(w) : 0,
        binary_ids_at,
        has_traces(w) ? traces_at : 0,
        vtable_names_at,
    };
    write_words(w->sink, words, header_nbytes(w->format) / 8);
}

static void write_summary(struct pk_sink *sink, const struct pk_summary_totals *totals,
                          const struct pk_cutoff *cutoffs)
{
    const uint64_t words[2 + PK_SUMMARY_NFIELDS] = {
        PK_SUMMARY_NFIELDS,         PK_DEFAULT_NCUTOFFS,
        totals->nfunctions,         totals->ncounts,
        totals->max_function_count, totals->max_count,
        totals->max_internal_count, totals->total,
    };
    write_words(sink, words, PK_COUNT_OF(words));
    for (size_t i = 0; i < PK_DEFAULT_NCUTOFFS; i++) {
        pk_put_le64(sink, cutoffs[i].share);
        pk_put_le64(sink, cutoffs[i].min_count);
        pk_put_le64(sink, cutoffs[i].ncounts);
    }
}

static void write_bytes(struct pk_sink *sink, const uint8_t *bytes, size_t count, size_t stride)
{
    pk_put_le64(sink, count);
    for (size_t i = 0; i < count; i++)
        pk_put_le(sink, bytes[i], stride);
    pk_put_padding8(sink, count * stride);
}

static void write_record(struct pk_sink *sink, const struct pk_indexed_format *format,
                         const struct pk_record *record)
{
    pk_put_le64(sink, record->hash);
    pk_put_le64(sink, record->ncounts);
    write_words(sink, record->counts, record->ncounts);
    if (format->bitmaps != PK_NO_BITMAPS)
        write_bytes(sink, record->bitmap, record->bitmap_nbytes,
                    format->bitmaps == PK_BITMAP_PACKED ? 1 : 8);
    if (format->has_uniformity)
        write_bytes(sink, record->uniformity, record->uniformity_nbytes, 1);
    pk_write_value_block(sink, record, false);
}

static bool write_entry(const struct writer *w, uint32_t function, struct pk_sink *sink,
                        struct pk_arena *arena)
{
    const struct pk_record *first = &w->profile->records.items[w->first_records[function]];
    size_t count = w->first_records[function + 1] - w->first_records[function];
    const struct pk_record **records = pk_arena_array(arena, count, sizeof(void *));
    if (!records)
        return false;
    uint64_t nbytes = 0;
    for (size_t i = 0; i < count; i++) {
        records[i] = &first[i];
        nbytes += record_nbytes(w->format, &first[i]);
    }
    if (!pk_llvm_order_records(records, count, arena))
        return false;
    pk_put_le64(sink, first->name->md5);
    pk_put_le64(sink, first->name->length);
    pk_put_le64(sink, nbytes);
    pk_put(sink, first->name->text, first->name->length);
    for (size_t i = 0; i < count; i++)
        write_record(sink, w->format, records[i]);
    return true;
}

/*
 * Hash order jumps all over memory, and a function's counts are three dependent loads away. So each
 * load is started for all the functions of a piece, before the next.
 */
static bool prefetch_piece(const struct writer *w, size_t start, size_t end, struct scratch *own)
{
    own->functions.count = 0;
    for (size_t bucket = start; bucket < end; bucket++)
        for (uint32_t i = w->chains.heads[bucket]; i != PK_END_OF_CHAIN; i = w->chains.next[i])
            if (!PK_VEC_PUSH(&own->functions, i))
                return false;
    const struct pk_record *records = w->profile->records.items;
    for (size_t i = 0; i < own->functions.count; i++)
        pk_prefetch(&records[w->first_records[own->functions.items[i]]], sizeof *records);
    for (size_t i = 0; i < own->functions.count; i++) {
        const struct pk_record *record = &records[w->first_records[own->functions.items[i]]];
        __builtin_prefetch(record->counts);
        pk_prefetch(record->name, PK_CACHE_LINE_NBYTES);
    }
    return true;
}

static struct pk_error *write_chains(void *context, struct pk_piece *piece)
{
    const struct writer *w = context;
    struct scratch *own = &w->scratch[piece->thread];
    size_t start = piece->index * BUCKETS_PER_PIECE;
    size_t end = PK_MIN(start + BUCKETS_PER_PIECE, w->chains.nbuckets);
    pk_arena_reset(&own->arena);
    if (!prefetch_piece(w, start, end, own))
        return pk_error_nomem();
    const uint32_t *next = w->chains.next;
    for (size_t bucket = start; bucket < end; bucket++) {
        size_t length = 0;
        for (uint32_t i = w->chains.heads[bucket]; i != PK_END_OF_CHAIN; i = next[i])
            length++;
        if (length > UINT16_MAX || piece->sink.used > UINT32_MAX)
            return pk_errorf(PK_ERR_UNSUPPORTED, PK_SAY_TOO_LARGE ": %s",
                             length > UINT16_MAX ? "over 65,535 names share a hash chain"
                                                 : "a few functions take 4 GiB");
        w->chain_offsets[bucket] = (uint32_t)piece->sink.used;
        if (length)
            pk_put_le(&piece->sink, length, CHAIN_HEADER_NBYTES);
        for (uint32_t i = w->chains.heads[bucket]; i != PK_END_OF_CHAIN; i = next[i])
            if (!write_entry(w, i, &piece->sink, &own->arena))
                return pk_error_nomem();
    }
    w->piece_nbytes[piece->index] = piece->sink.used;
    return NULL;
}

static struct pk_error *write_table(struct writer *w)
{
    size_t nbuckets = w->chains.nbuckets;
    struct pk_error *err = pk_write_in_order(
        w->sink, w->nthreads, pk_nranges(nbuckets, BUCKETS_PER_PIECE), write_chains, w);
    if (err || w->sink->errnum)
        return err;
    pk_put_padding8(w->sink, w->chains_end);
    pk_put_le64(w->sink, nbuckets);
    pk_put_le64(w->sink, w->nfunctions);
    uint64_t piece_at = w->chains_start;
    for (size_t start = 0; start < nbuckets; start += BUCKETS_PER_PIECE) {
        uint8_t offsets[BUCKETS_PER_PIECE * 8];
        size_t count = PK_MIN(nbuckets - start, BUCKETS_PER_PIECE);
        for (size_t i = 0; i < count; i++) {
            uint64_t has_chain = w->chains.heads[start + i] != PK_END_OF_CHAIN;
            pk_store_le64(offsets + i * 8, has_chain * (piece_at + w->chain_offsets[start + i]));
        }
        pk_put(w->sink, offsets, count * 8);
        piece_at += w->piece_nbytes[start / BUCKETS_PER_PIECE];
    }
    return NULL;
}

static void write_extras(const struct writer *w)
{
    const struct pk_extras *extras = &w->profile->extras;
    if (w->format->has_binary_ids) {
        pk_put_le64(w->sink, pk_binary_ids_nbytes(&extras->binary_ids));
        pk_write_binary_ids(w->sink, &extras->binary_ids);
    }
    if (w->format->has_vtable_names)
        write_bytes(w->sink, w->vtable_names.buffer, w->vtable_names.used, 1);
    if (!has_traces(w))
        return;
    pk_put_le64(w->sink, extras->traces.list.count);
    pk_put_le64(w->sink, extras->traces.nseen);
    for (size_t i = 0; i < extras->traces.list.count; i++) {
        const struct pk_trace *trace = &extras->traces.list.items[i];
        pk_put_le64(w->sink, trace->weight);
        pk_put_le64(w->sink, trace->md5s.count);
        write_words(w->sink, trace->md5s.items, trace->md5s.count);
    }
}

struct pk_error *pk_indexed_write(const struct pk_instr_profile *profile,
                                  const struct pk_heap_profile *heap,
                                  const struct pk_heap_stacks *stacks, unsigned nthreads,
                                  struct pk_sink *sink)
{
    struct writer w = {
        .profile = profile,
        .format = pk_indexed_format(profile->origin.version),
        .sink = sink,
        .nthreads = pk_threads_for_parts(nthreads, profile->records.count / PK_RECORDS_PER_RANGE),
        .nsummaries = profile->origin.flags & PK_FLAG_CONTEXT_SENSITIVE ? 2 : 1,
        .vtable_names = PK_MEMORY_SINK,
    };
    struct pk_error *err = measure(&w);
    if (!err && profile->origin.flags & PK_FLAG_MEMPROF)
        err = pk_plan_heap_section(&w.heap_section, heap, stacks, table_end(&w), nthreads);
    if (!err) {
        write_header(&w);
        for (size_t i = 0; i < w.nsummaries; i++)
            write_summary(sink, &w.totals[i], w.cutoffs[i]);
        err = write_table(&w);
    }
    if (!err)
        err = pk_write_heap_section(w.heap_section, sink);
    if (!err)
        write_extras(&w);
    free_scratch(&w);
    pk_sink_free(&w.vtable_names);
    pk_heap_section_free(w.heap_section);
    pk_arena_free(&w.arena);
    return err;
}
