/*
 * The header holds the offsets of all that follows, and the file may go into a pipe, where nothing
 * can be patched later. So measure() first groups the records by name, puts them in the order of
 * the hash table and works out every size. The write_ functions then emit the file in one pass.
 */
#include "base/llvm/chains.h"
#include "instr/format/indexed.h"
#include "instr/format/llvm_order.h"

enum {
    ENTRY_HEADER_NBYTES = 24, /* MD5, name size, data size */
    CHAIN_HEADER_NBYTES = 2,
    LOOKAHEAD = 8,
    SUMMARY_NBYTES = (2 + PK_SUMMARY_NFIELDS + PK_DEFAULT_NCUTOFFS * PK_SUMMARY_CUTOFF_NWORDS) * 8,
};

struct function {
    const struct pk_name *name;
    const struct pk_record **records;
    size_t nrecords;
    uint64_t name_nbytes, data_nbytes; /* here, so that laying out follows no pointer */
    size_t chain_length;               /* for the first of a chain; else 0 */
};

struct writer {
    const struct pk_instr_profile *profile;
    const struct pk_indexed_format *format;
    struct pk_sink *sink;
    struct pk_arena arena;
    struct function *functions;
    size_t nfunctions;
    struct pk_chains chains;
    uint64_t *chain_offsets; /* 0 for an empty bucket */
    uint64_t chains_end;
    struct pk_summary summaries[2]; /* the second has the context-sensitive records */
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

static bool gather_functions(struct writer *w)
{
    const struct pk_record *all = w->profile->records.items;
    size_t count = w->profile->records.count;
    const struct pk_record **ordered = pk_arena_array(&w->arena, count, sizeof(void *));
    uint64_t *md5s = pk_arena_array(&w->arena, count, sizeof *md5s);
    w->functions = pk_arena_array(&w->arena, count, sizeof *w->functions);
    if (!ordered || !md5s || !w->functions)
        return false;
    for (size_t i = 0; i < count; w->nfunctions++) {
        struct function *function = &w->functions[w->nfunctions];
        *function = (struct function){.name = all[i].name,
                                      .records = &ordered[i],
                                      .nrecords = pk_namesakes(&all[i], all + count),
                                      .name_nbytes = all[i].name->length};
        if (i + LOOKAHEAD < count) {
            __builtin_prefetch(all[i + LOOKAHEAD].name);
            __builtin_prefetch(all[i + LOOKAHEAD].counts);
        }
        md5s[w->nfunctions] = all[i].name->md5;
        for (size_t end = i + function->nrecords; i < end; i++) {
            ordered[i] = &all[i];
            function->data_nbytes += record_nbytes(w->format, &all[i]);
            /* By the bit alone, as LLVM does, though in a front-end hash it means nothing. */
            pk_instr_summarize(&w->summaries[!!(all[i].hash & PK_HASH_CONTEXT_SENSITIVE)], &all[i]);
        }
        if (!pk_llvm_order_records(function->records, function->nrecords, &w->arena))
            return false;
    }
    return pk_llvm_chains(&w->chains, md5s, w->nfunctions, &w->arena);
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

/* Puts the functions in the order of the file, and finds where each chain starts. */
static struct pk_error *lay_out_chains(struct writer *w)
{
    struct function *in_order = pk_arena_array(&w->arena, w->nfunctions, sizeof *in_order);
    w->chain_offsets = pk_arena_zeros(&w->arena, w->chains.nbuckets, sizeof *w->chain_offsets);
    if (!in_order || !w->chain_offsets)
        return pk_error_nomem();
    uint64_t offset = header_nbytes(w->format) + w->nsummaries * SUMMARY_NBYTES;
    struct function *next = in_order;
    for (size_t bucket = 0; bucket < w->chains.nbuckets; bucket++) {
        if (w->chains.heads[bucket] == PK_END_OF_CHAIN)
            continue;
        w->chain_offsets[bucket] = offset;
        offset += CHAIN_HEADER_NBYTES;
        struct function *first = next;
        for (uint32_t i = w->chains.heads[bucket]; i != PK_END_OF_CHAIN; i = w->chains.next[i]) {
            *next++ = w->functions[i];
            offset +=
                ENTRY_HEADER_NBYTES + w->functions[i].name_nbytes + w->functions[i].data_nbytes;
        }
        if (next - first > UINT16_MAX)
            return pk_errorf(PK_ERR_UNSUPPORTED, PK_SAY_TOO_LARGE ": %td names share a hash chain",
                             next - first);
        first->chain_length = (size_t)(next - first);
    }
    w->functions = in_order;
    w->chains_end = offset;
    return NULL;
}

static struct pk_error *measure(struct writer *w)
{
    bool ok = gather_functions(w) && encode_vtable_names(w);
    for (size_t i = 0; ok && i < w->nsummaries; i++)
        ok = pk_summary_cutoffs(&w->summaries[i], pk_default_cutoffs, PK_DEFAULT_NCUTOFFS,
                                w->cutoffs[i]);
    return ok ? lay_out_chains(w) : pk_error_nomem();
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

static void write_record(const struct writer *w, const struct pk_record *record)
{
    pk_put_le64(w->sink, record->hash);
    pk_put_le64(w->sink, record->ncounts);
    write_words(w->sink, record->counts, record->ncounts);
    if (w->format->bitmaps != PK_NO_BITMAPS)
        write_bytes(w->sink, record->bitmap, record->bitmap_nbytes,
                    w->format->bitmaps == PK_BITMAP_PACKED ? 1 : 8);
    if (w->format->has_uniformity)
        write_bytes(w->sink, record->uniformity, record->uniformity_nbytes, 1);
    pk_write_value_block(w->sink, record, false);
}

/*
 * Hash order jumps all over memory, and a function's counts are three dependent loads away: its
 * list of records, the record, the counts. So each load starts LOOKAHEAD functions before the next.
 */
static void prefetch_ahead(const struct function *function, size_t nleft)
{
    if (nleft <= (size_t)3 * LOOKAHEAD)
        return;
    __builtin_prefetch((const void *)function[(size_t)3 * LOOKAHEAD].records);
    pk_prefetch(function[(size_t)2 * LOOKAHEAD].records[0], sizeof(struct pk_record));
    const struct function *soon = &function[LOOKAHEAD];
    __builtin_prefetch(soon->records[0]->counts);
    pk_prefetch(soon->name, sizeof *soon->name + soon->name_nbytes);
}

static void write_table(const struct writer *w)
{
    for (size_t i = 0; i < w->nfunctions; i++) {
        const struct function *function = &w->functions[i];
        prefetch_ahead(function, w->nfunctions - i);
        if (function->chain_length)
            pk_put_le(w->sink, function->chain_length, CHAIN_HEADER_NBYTES);
        pk_put_le64(w->sink, function->name->md5);
        pk_put_le64(w->sink, function->name_nbytes);
        pk_put_le64(w->sink, function->data_nbytes);
        pk_put(w->sink, function->name->text, function->name->length);
        for (size_t j = 0; j < function->nrecords; j++)
            write_record(w, function->records[j]);
    }
    pk_put_padding8(w->sink, w->chains_end);
    pk_put_le64(w->sink, w->chains.nbuckets);
    pk_put_le64(w->sink, w->nfunctions);
    write_words(w->sink, w->chain_offsets, w->chains.nbuckets);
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
        .nsummaries = profile->origin.flags & PK_FLAG_CONTEXT_SENSITIVE ? 2 : 1,
        .vtable_names = PK_MEMORY_SINK,
    };
    struct pk_error *err = measure(&w);
    if (!err && profile->origin.flags & PK_FLAG_MEMPROF)
        err = pk_plan_heap_section(&w.heap_section, heap, stacks, table_end(&w), nthreads);
    if (!err) {
        write_header(&w);
        for (size_t i = 0; i < w.nsummaries; i++)
            write_summary(sink, &w.summaries[i].totals, w.cutoffs[i]);
        write_table(&w);
        err = pk_write_heap_section(w.heap_section, sink);
        write_extras(&w);
    }
    pk_summary_free(&w.summaries[0]);
    pk_summary_free(&w.summaries[1]);
    pk_sink_free(&w.vtable_names);
    pk_heap_section_free(w.heap_section);
    pk_arena_free(&w.arena);
    return err;
}
