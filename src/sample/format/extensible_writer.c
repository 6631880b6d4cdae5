/*
 * extensible_writer.c - builds each section in memory, since the table before them has their sizes.
 *
 * Each write_ function fills one section between start() and finish(), which compresses it if
 * asked. build_sections() shares them between two threads, and write_file() puts them together.
 */
#include "io/deflate.h"
#include "sample/format/binary.h"
#include "sample/format/search_trees.h"
#include "sample/format/sections.h"
#include "sample/summarize.h"

enum { FEWEST_CONTEXTS_WORTH_A_THREAD = 1000 };

/* In the order in which a reader needs them. The split layout has flat functions apart. */
enum part {
    SUMMARY,
    NAMES,
    CONTEXTS,
    OFFSETS,
    PROFILES,
    FLAT_OFFSETS,
    FLAT_PROFILES,
    SYMBOLS,
    METADATA,
    NPARTS
};

struct built_section {
    struct pk_section entry; /* of no type if the file lacks it */
    struct pk_sink bytes;
    bool out_of_memory;
    char padding[PK_CACHE_LINE_NBYTES]; /* so that two threads write to no cache line in common */
};

struct writer {
    struct pk_sample_order *order;
    const struct pk_sample_write_options *options;
    struct pk_sample_kind kind;
    struct built_section sections[NPARTS];
    uint64_t *offsets; /* of each context's profile in its section */
    bool has_name_trees, has_long_offset;
    size_t tree_sizes[PK_NNAME_TREES];
    unsigned nthreads;
};

static struct pk_sink *start(struct writer *w, enum part part, enum pk_section_type type,
                             uint32_t flags)
{
    struct built_section *section = &w->sections[part];
    bool is_flat = part == FLAT_OFFSETS || part == FLAT_PROFILES;
    section->entry = (struct pk_section){
        .type = type, .common_flags = is_flat ? PK_SECTION_IS_FLAT : 0, .own_flags = flags};
    section->bytes = PK_MEMORY_SINK;
    return &section->bytes;
}

static void finish(struct writer *w, enum part part)
{
    struct built_section *section = &w->sections[part];
    section->out_of_memory |= section->bytes.errnum != 0;
    section->entry.common_flags |= w->options->compresses ? PK_SECTION_IS_COMPRESSED : 0;
    if (w->options->compresses && section->bytes.used) {
        struct pk_sink plain = section->bytes;
        section->bytes = PK_MEMORY_SINK;
        section->out_of_memory |= !pk_put_deflated(&section->bytes, plain.buffer, plain.used);
        pk_sink_free(&plain);
    }
    section->entry.nbytes = section->bytes.used;
}

static uint32_t flag_if(bool condition, uint32_t flag)
{
    return condition ? flag : 0;
}

static void write_summary(struct writer *w)
{
    uint32_t flags = flag_if(w->options->is_partial, PK_SUMMARY_IS_PARTIAL) |
                     flag_if(w->kind.has_contexts, PK_SUMMARY_HAS_CONTEXTS) |
                     flag_if(w->kind.is_flow_sensitive, PK_SUMMARY_IS_FLOW_SENSITIVE) |
                     flag_if(w->kind.is_preinlined, PK_SUMMARY_IS_PREINLINED) |
                     flag_if(w->options->writes_vtables, PK_SUMMARY_HAS_VTABLES);
    struct pk_sink *sink = start(w, SUMMARY, PK_SECTION_SUMMARY, flags);
    const struct pk_sample_summary *summary =
        pk_sample_summarize(w->order->profile, w->options->summary_merges_contexts);
    if (summary)
        pk_binary_put_summary(sink, summary);
    w->sections[SUMMARY].out_of_memory = !summary;
    finish(w, SUMMARY);
}

/*
 * If any function has no name, the whole table has MD5s. Written as a name, its number would match
 * no function.
 */
static void write_names(struct writer *w)
{
    static const char unique_suffix[] = ".__uniq.";
    const struct pk_sample_order *order = w->order;
    bool uses_md5 = w->options->uses_md5 || order->nnameless;
    struct pk_sink *sink = start(w, NAMES, PK_SECTION_NAMES,
                                 flag_if(uses_md5, PK_NAMES_ARE_MD5S | PK_NAMES_HAVE_FIXED_SIZE) |
                                     flag_if(w->has_name_trees, PK_NAMES_ARE_TREES));
    if (uses_md5) {
        if (w->has_name_trees)
            for (size_t i = 0; i < PK_NNAME_TREES; i++)
                pk_put_uleb(sink, w->tree_sizes[i]);
        else
            pk_put_uleb(sink, order->functions.count);
        for (size_t i = 0; i < order->functions.count; i++)
            pk_put_le64(sink, order->functions.items[i]->md5);
    } else {
        pk_binary_put_names(sink, order);
        if (sink->used && memmem(sink->buffer, sink->used, unique_suffix, strlen(unique_suffix)))
            w->sections[NAMES].entry.own_flags = PK_NAMES_HAVE_UNIQUE_SUFFIXES;
    }
    finish(w, NAMES);
}

/* frames holds the encoding of the callers, which all the contexts below them share. */
static void put_contexts(struct pk_sink *sink, const struct pk_node *node, size_t depth,
                         struct pk_sink *frames)
{
    size_t callers_nbytes = frames->used;
    pk_put_uleb(frames, node->rank);
    size_t own_nbytes = frames->used;
    if (node->samples.exist) {
        pk_put_uleb(sink, depth);
        pk_put(sink, frames->buffer, own_nbytes);
        pk_binary_put_location(sink, 0);
    }
    for (size_t i = 0; i < node->callees.count; i++) {
        frames->used = own_nbytes;
        pk_binary_put_location(frames, pk_walk_to(&node->callees, i)->location);
        put_contexts(sink, node->callees.items[i], depth + 1, frames);
    }
    frames->used = callers_nbytes;
}

static void write_contexts(struct writer *w)
{
    const struct pk_children *bases = &w->order->profile->root.callees;
    struct pk_sink *sink = start(w, CONTEXTS, PK_SECTION_CONTEXTS, 0);
    struct pk_sink frames = PK_MEMORY_SINK;
    pk_put_uleb(sink, w->kind.has_contexts ? w->order->contexts.count : 0);
    for (size_t i = 0; w->kind.has_contexts && i < bases->count; i++)
        put_contexts(sink, bases->items[i], 1, &frames);
    w->sections[CONTEXTS].out_of_memory = frames.errnum != 0;
    pk_sink_free(&frames);
    finish(w, CONTEXTS);
}

static size_t index_of(const struct writer *w, size_t context)
{
    return w->kind.has_contexts ? context : w->order->contexts.items[context]->rank;
}

/*
 * Whether a context belongs to this section. In the split layout, those without inlinees are flat.
 */
static bool is_in(const struct writer *w, enum part profiles, size_t context)
{
    return !w->options->splits_layout ||
           (profiles == FLAT_PROFILES) ==
               !w->order->contexts.items[context]->samples.inlinees.count;
}

static void write_offsets(struct writer *w, enum part profiles, enum part offsets, size_t count)
{
    const struct pk_sample_order *order = w->order;
    struct pk_sink *sink = start(w, offsets, PK_SECTION_OFFSETS,
                                 flag_if(w->kind.has_contexts, PK_OFFSETS_ARE_ORDERED));
    pk_put_uleb(sink, count);
    for (size_t i = 0; i < order->contexts.count; i++) {
        /* In the order of the trie, a compiler finds a function's callees right after it. */
        size_t context = w->kind.has_contexts ? i : (size_t)order->hottest[i].number;
        if (is_in(w, profiles, context)) {
            pk_put_uleb(sink, index_of(w, context));
            pk_put_uleb(sink, w->offsets[context]);
        }
    }
    finish(w, offsets);
}

/*
 * With search trees, offsets need no indices: the nth belongs to the nth name of the tree. The
 * contexts are in that order already, since they follow the ranks.
 */
static void write_tree_offsets(struct writer *w, enum part profiles, enum part offsets)
{
    struct pk_sink *sink = start(w, offsets, PK_SECTION_OFFSETS, PK_OFFSETS_FOLLOW_A_TREE);
    for (size_t context = 0; context < w->order->contexts.count; context++) {
        if (is_in(w, profiles, context)) {
            pk_put_le(sink, w->offsets[context], sizeof(uint32_t));
            w->has_long_offset |= w->offsets[context] > UINT32_MAX;
        }
    }
    finish(w, offsets);
}

static void write_profiles(struct writer *w, enum part profiles, enum part offsets)
{
    struct pk_sample_order *order = w->order;
    struct pk_sink *sink = start(w, profiles, PK_SECTION_PROFILES, 0);
    size_t count = 0;
    for (size_t i = 0; i < order->contexts.count; i++) {
        size_t context = (size_t)order->hottest[i].number;
        pk_prefetch_hottest(order, i);
        if (!is_in(w, profiles, context))
            continue;
        count++;
        w->offsets[context] = sink->used;
        pk_binary_put_profile(sink, order, &order->contexts.items[context]->samples,
                              index_of(w, context), w->options->writes_vtables);
    }
    finish(w, profiles);
    if (w->has_name_trees)
        write_tree_offsets(w, profiles, offsets);
    else
        write_offsets(w, profiles, offsets, count);
}

static bool put_symbol_tree(struct pk_sink *sink, const struct pk_map *symbols)
{
    struct pk_keyed *tree = calloc(symbols->count + 1, sizeof *tree);
    for (size_t i = 0, count = 0; tree && i < symbols->nslots; i++)
        if (symbols->slots[i].value)
            tree[count++].key = symbols->slots[i].key;
    bool ok = tree && pk_make_search_tree(tree, symbols->count);
    for (size_t i = 0; ok && i < symbols->count; i++)
        pk_put_le64(sink, tree[i].key);
    free(tree);
    return ok;
}

/* As with functions, one symbol without a name makes the list one of MD5s. */
static void write_symbols(struct writer *w)
{
    const struct pk_sample_profile *profile = w->order->profile;
    pk_name_list named = {0};
    bool ok = pk_sample_sorted_symbols(profile, &named);
    bool is_tree = w->options->has_symbol_tree || named.count < profile->symbols.count;
    struct pk_sink *sink =
        start(w, SYMBOLS, PK_SECTION_SYMBOLS, flag_if(is_tree, PK_SYMBOLS_ARE_MD5S));
    if (is_tree)
        ok = ok && put_symbol_tree(sink, &profile->symbols);
    else
        for (size_t i = 0; i < named.count; i++)
            pk_put(sink, named.items[i]->text, named.items[i]->length + 1);
    w->sections[SYMBOLS].out_of_memory = !ok;
    free(named.items);
    finish(w, SYMBOLS);
}

static void put_metadata(struct writer *w, const struct pk_samples *samples, size_t index)
{
    struct pk_sink *sink = &w->sections[METADATA].bytes;
    uint32_t flags = w->sections[METADATA].entry.own_flags;
    pk_put_uleb(sink, index);
    if (flags & PK_METADATA_HAS_CHECKSUMS)
        pk_put_uleb(sink, samples->checksum);
    if (flags & PK_METADATA_HAS_ATTRIBUTES)
        pk_put_uleb(sink, samples->attributes);
    if (w->kind.has_contexts)
        return;
    pk_put_uleb(sink, samples->inlinees.count);
    for (size_t i = 0; i < samples->inlinees.count; i++) {
        const struct pk_node *inlinee = pk_walk_to(&samples->inlinees, i);
        pk_binary_put_location(sink, inlinee->location);
        put_metadata(w, &inlinee->samples, inlinee->rank);
    }
}

static void write_metadata(struct writer *w)
{
    uint32_t flags =
        flag_if(w->kind.is_probe_based, PK_METADATA_HAS_CHECKSUMS) |
        flag_if(w->kind.has_contexts || w->kind.is_preinlined, PK_METADATA_HAS_ATTRIBUTES);
    start(w, METADATA, PK_SECTION_METADATA, flags);
    for (size_t i = 0; flags && i < w->order->contexts.count; i++)
        put_metadata(w, &w->order->contexts.items[i]->samples, index_of(w, i));
    finish(w, METADATA);
}

/* The profiles take about as long as all the rest. Only they use the order's scratch space. */
static void build_sections(void *context, unsigned thread)
{
    struct writer *w = context;
    if (thread == 0) {
        write_profiles(w, PROFILES, OFFSETS);
        if (w->options->splits_layout)
            write_profiles(w, FLAT_PROFILES, FLAT_OFFSETS);
    }
    if (thread == w->nthreads - 1) {
        write_summary(w);
        write_names(w);
        if (!w->options->splits_layout || w->kind.has_contexts)
            write_contexts(w);
        write_symbols(w);
        write_metadata(w);
    }
}

static void write_file(struct writer *w, struct pk_sink *sink)
{
    /* Where LLVM puts them: each table of offsets comes after what it points into. */
    static const enum part usual[NPARTS] = {SUMMARY, NAMES,         CONTEXTS,     PROFILES, SYMBOLS,
                                            OFFSETS, FLAT_PROFILES, FLAT_OFFSETS, METADATA};
    static const enum part split[NPARTS] = {SUMMARY,      NAMES,   CONTEXTS,
                                            PROFILES,     OFFSETS, FLAT_PROFILES,
                                            FLAT_OFFSETS, SYMBOLS, METADATA};
    const enum part *places = w->options->splits_layout ? split : usual;
    size_t nsections = 0;
    uint64_t offset = 0;
    for (size_t i = 0; i < NPARTS; i++) {
        struct pk_section *entry = &w->sections[places[i]].entry;
        nsections += entry->type != PK_SECTION_INVALID;
        entry->offset = offset;
        offset += entry->nbytes;
    }
    pk_binary_put_start(sink, PK_SAMPLE_EXTENSIBLE_MAGIC,
                        w->options->version ? w->options->version : PK_DEFAULT_SAMPLE_VERSION);
    pk_put_le64(sink, nsections);
    uint64_t header_nbytes = pk_sink_offset(sink) + nsections * PK_SECTION_ENTRY_NBYTES;
    for (size_t i = 0; i < NPARTS; i++) {
        const struct pk_section *entry = &w->sections[i].entry;
        if (entry->type == PK_SECTION_INVALID)
            continue;
        pk_put_le64(sink, entry->type);
        pk_put_le64(sink, (uint64_t)entry->own_flags << 32 | entry->common_flags);
        pk_put_le64(sink, header_nbytes + entry->offset);
        pk_put_le64(sink, entry->nbytes);
    }
    for (size_t i = 0; i < NPARTS; i++)
        pk_put(sink, w->sections[places[i]].bytes.buffer, w->sections[places[i]].bytes.used);
}

struct pk_error *pk_sample_write_extensible(struct pk_sample_order *order,
                                            const struct pk_sample_write_options *options,
                                            struct pk_sink *sink)
{
    bool uses_two_threads = options->nthreads
                                ? options->nthreads > 1
                                : order->contexts.count >= FEWEST_CONTEXTS_WORTH_A_THREAD;
    struct writer w = {.order = order,
                       .options = options,
                       .kind = order->profile->kind,
                       .offsets =
                           pk_arena_array(&order->arena, order->contexts.count, sizeof *w.offsets),
                       .has_name_trees = pk_writes_name_trees(order->profile->kind, options),
                       .nthreads = uses_two_threads ? 2 : 1};
    bool ok = w.offsets && (!w.has_name_trees || pk_rank_by_search_trees(order, w.tree_sizes));
    if (ok)
        pk_run_threads(w.nthreads, build_sections, &w);
    for (size_t i = 0; i < NPARTS; i++)
        ok = ok && !w.sections[i].out_of_memory;
    if (ok && !w.has_long_offset)
        write_file(&w, sink);
    for (size_t i = 0; i < NPARTS; i++)
        pk_sink_free(&w.sections[i].bytes);
    if (w.has_long_offset)
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "%s: " PK_SAY_SAMPLE_TOO_LARGE
                         ": searchable names cannot reach past 4 GiB of samples",
                         options->path);
    return ok ? NULL : pk_error_nomem();
}
