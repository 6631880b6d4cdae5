/*
 * extensible_writer.c - writes the sections one after another, each in pieces that threads encode.
 *
 * The table before the sections has their sizes. If the output can be changed afterwards, they go
 * straight to it and the table is filled in last. Otherwise, or to be compressed, they wait in
 * memory.
 */
#include "io/deflate.h"
#include "sample/format/binary.h"
#include "sample/format/pieces.h"
#include "sample/format/search_trees.h"
#include "sample/format/sections.h"
#include "sample/summarize.h"

enum { OFFSETS_PER_PIECE = 1 << 12 };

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

struct writer {
    struct pk_sample_order *order;
    const struct pk_sample_write_options *options;
    struct pk_sample_kind kind;
    struct pk_section entries[NPARTS];
    struct pk_sink held[NPARTS];
    struct pk_sink *sink; /* for the current section */
    enum part part;
    uint64_t *offsets;       /* of each context's profile in its section */
    uint64_t *piece_offsets; /* of each piece of the current section of profiles */
    bool has_name_trees, has_long_offset;
    size_t tree_sizes[PK_NNAME_TREES];
};

static bool is_flat(enum part part)
{
    return part == FLAT_OFFSETS || part == FLAT_PROFILES;
}

static struct pk_sink *start(struct writer *w, enum pk_section_type type, uint32_t flags)
{
    w->entries[w->part] = (struct pk_section){
        .type = type,
        .common_flags = (is_flat(w->part) ? PK_SECTION_IS_FLAT : 0U) |
                        (w->options->compresses ? PK_SECTION_IS_COMPRESSED : 0U),
        .own_flags = flags};
    return w->sink;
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
    struct pk_sink *sink = start(w, PK_SECTION_SUMMARY, flags);
    const struct pk_sample_summary *summary = pk_sample_summarize_listed(
        w->order->profile, &w->order->contexts, w->options->summary_merges_contexts);
    if (summary)
        pk_binary_put_summary(sink, summary);
    w->order->out_of_memory |= !summary;
}

/*
 * If any function has no name, the whole table has MD5s. Written as a name, its number would match
 * no function.
 */
static void write_names(struct writer *w)
{
    struct pk_sample_order *order = w->order;
    bool uses_md5 = w->options->uses_md5 || order->nnameless;
    struct pk_sink *sink = start(w, PK_SECTION_NAMES,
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
    } else if (pk_binary_put_names(sink, order)) {
        w->entries[NAMES].own_flags = PK_NAMES_HAVE_UNIQUE_SUFFIXES;
    }
}

/* The frames of one context, encoded. The next context mostly starts with the same ones. */
struct frames {
    PK_VEC(struct pk_keyed) nodes; /* each with the length of the bytes up to its function */
    struct pk_sink bytes;
};

static bool push_frame(struct frames *frames, const struct pk_node *node)
{
    frames->bytes.used =
        frames->nodes.count ? (size_t)frames->nodes.items[frames->nodes.count - 1].key : 0;
    if (frames->nodes.count)
        pk_binary_put_location(&frames->bytes, node->location);
    pk_put_uleb(&frames->bytes, node->rank);
    return !frames->bytes.errnum &&
           PK_VEC_PUSH(&frames->nodes,
                       (struct pk_keyed){.key = frames->bytes.used, .pointer = (void *)node});
}

/* Keeps the frames that lead to a node of this depth, and adds the rest. */
static bool move_to_depth(struct frames *frames, const struct pk_node *node, size_t depth)
{
    if (!depth ||
        (depth <= frames->nodes.count && frames->nodes.items[depth - 1].pointer == node)) {
        frames->nodes.count = depth;
        return true;
    }
    return move_to_depth(frames, node->caller, depth - 1) && push_frame(frames, node);
}

/* The caller is mostly among the frames, which tells the depth without a climb to the root. */
static bool move_to(struct frames *frames, const struct pk_node *node)
{
    size_t ncallers = frames->nodes.count;
    while (ncallers && frames->nodes.items[ncallers - 1].pointer != node->caller)
        ncallers--;
    if (!ncallers)
        for (const struct pk_node *frame = node->caller; frame->caller; frame = frame->caller)
            ncallers++;
    return move_to_depth(frames, node, ncallers + 1);
}

static void put_some_contexts(void *context, struct pk_sample_order *order, struct pk_sink *sink,
                              struct pk_range range)
{
    (void)context;
    enum { LOOKAHEAD = 8 };
    struct frames frames = {.bytes = PK_MEMORY_SINK};
    for (size_t i = range.start; i < range.end && !order->out_of_memory; i++) {
        if (i + LOOKAHEAD < range.end)
            pk_prefetch(order->contexts.items[i + LOOKAHEAD], sizeof(struct pk_node));
        order->out_of_memory = !move_to(&frames, order->contexts.items[i]);
        pk_put_uleb(sink, frames.nodes.count);
        pk_put(sink, frames.bytes.buffer, frames.bytes.used);
        pk_binary_put_location(sink, 0);
    }
    free(frames.nodes.items);
    pk_sink_free(&frames.bytes);
}

static void write_contexts(struct writer *w)
{
    struct pk_sink *sink = start(w, PK_SECTION_CONTEXTS, 0);
    size_t count = w->kind.has_contexts ? w->order->contexts.count : 0;
    pk_put_uleb(sink, count);
    pk_put_in_pieces(sink, w->order, count, PK_PIECE_NITEMS, put_some_contexts, NULL);
}

static size_t index_of(const struct writer *w, size_t context)
{
    return w->kind.has_contexts ? context : w->order->contexts.items[context]->rank;
}

/*
 * Whether a context belongs to this section. In the split layout, those without inlinees are flat.
 */
static bool is_in(const struct writer *w, size_t context)
{
    return !w->options->splits_layout ||
           is_flat(w->part) == !w->order->contexts.items[context]->samples.inlinees.count;
}

static void put_some_offsets(void *writer, struct pk_sample_order *order, struct pk_sink *sink,
                             struct pk_range range)
{
    const struct writer *w = writer;
    for (size_t i = range.start; i < range.end; i++) {
        /* In the order of the trie, a compiler finds a function's callees right after it. */
        size_t context = w->kind.has_contexts ? i : (size_t)order->hottest[i].number;
        if (is_in(w, context))
            pk_put_ulebs(sink, (const uint64_t[]){index_of(w, context), w->offsets[context]}, 2);
    }
}

static void write_offsets(struct writer *w)
{
    struct pk_sink *sink =
        start(w, PK_SECTION_OFFSETS, flag_if(w->kind.has_contexts, PK_OFFSETS_ARE_ORDERED));
    size_t count = w->order->contexts.count;
    for (size_t i = 0; w->options->splits_layout && i < w->order->contexts.count; i++)
        count -= !is_in(w, i);
    pk_put_uleb(sink, count);
    pk_put_in_pieces(sink, w->order, w->order->contexts.count, OFFSETS_PER_PIECE, put_some_offsets,
                     w);
}

/*
 * With search trees, offsets need no indices: the nth belongs to the nth name of the tree. The
 * contexts are in that order already, since they follow the ranks.
 */
static void write_tree_offsets(struct writer *w)
{
    struct pk_sink *sink = start(w, PK_SECTION_OFFSETS, PK_OFFSETS_FOLLOW_A_TREE);
    for (size_t context = 0; context < w->order->contexts.count; context++) {
        if (is_in(w, context)) {
            pk_put_le(sink, w->offsets[context], sizeof(uint32_t));
            w->has_long_offset |= w->offsets[context] > UINT32_MAX;
        }
    }
}

/* Offsets count from the start of their piece, until the lengths of those before it are known. */
static void put_some_profiles(void *writer, struct pk_sample_order *order, struct pk_sink *sink,
                              struct pk_range range)
{
    const struct writer *w = writer;
    bool with_vtables = w->options->writes_vtables;
    struct pk_piece_nodes piece;
    pk_gather_piece(&piece, order, range, !with_vtables && !is_flat(w->part));
    for (size_t i = 0; i < piece.count; i++) {
        const struct pk_node *node = pk_piece_node(&piece, i);
        size_t context = piece.contexts[i];
        if (context != PK_NOT_A_CONTEXT) {
            if (!is_in(w, context))
                continue;
            w->offsets[context] = sink->used;
        }
        pk_binary_put_node(sink, order, node, w->kind.has_contexts ? context : node->rank,
                           with_vtables);
    }
    w->piece_offsets[range.index + 1] = sink->used;
}

static struct pk_error *shift_offsets(void *writer, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct writer *w = writer;
    for (size_t i = range.start; i < range.end; i++) {
        size_t context = (size_t)w->order->hottest[i].number;
        if (is_in(w, context))
            w->offsets[context] += w->piece_offsets[w->order->hottest[i].key / PK_PIECE_NITEMS];
    }
    return NULL;
}

static void write_profiles(struct writer *w)
{
    size_t count = w->order->nodes.count;
    pk_put_in_pieces(start(w, PK_SECTION_PROFILES, 0), w->order, count, PK_PIECE_NITEMS,
                     put_some_profiles, w);
    for (size_t i = 1; i < pk_nranges(count, PK_PIECE_NITEMS); i++)
        w->piece_offsets[i] += w->piece_offsets[i - 1];
    pk_for_ranges(w->order->nthreads, w->order->contexts.count, OFFSETS_PER_PIECE, shift_offsets,
                  w);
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
    struct pk_sink *sink = start(w, PK_SECTION_SYMBOLS, flag_if(is_tree, PK_SYMBOLS_ARE_MD5S));
    if (is_tree)
        ok = ok && put_symbol_tree(sink, &profile->symbols);
    else
        for (size_t i = 0; i < named.count; i++)
            pk_put(sink, named.items[i]->text, named.items[i]->length + 1);
    w->order->out_of_memory |= !ok;
    free(named.items);
}

/* The inlinees of contexts have none. */
static const pk_node_list *nodes_with_metadata(const struct writer *w)
{
    return w->kind.has_contexts ? &w->order->contexts : &w->order->nodes;
}

static void put_some_metadata(void *writer, struct pk_sample_order *order, struct pk_sink *sink,
                              struct pk_range range)
{
    (void)order;
    enum { LOOKAHEAD = 12 };
    const struct writer *w = writer;
    struct pk_node *const *nodes = nodes_with_metadata(w)->items;
    uint32_t flags = w->entries[METADATA].own_flags;
    for (size_t i = range.start; i < range.end; i++) {
        if (i + LOOKAHEAD < range.end)
            pk_prefetch(nodes[i + LOOKAHEAD], sizeof **nodes);
        if (!nodes[i]->caller)
            pk_binary_put_location(sink, nodes[i]->location);
        pk_put_uleb(sink, w->kind.has_contexts ? i : nodes[i]->rank);
        if (flags & PK_METADATA_HAS_CHECKSUMS)
            pk_put_uleb(sink, nodes[i]->samples.checksum);
        if (flags & PK_METADATA_HAS_ATTRIBUTES)
            pk_put_uleb(sink, nodes[i]->samples.attributes);
        if (!w->kind.has_contexts)
            pk_put_uleb(sink, nodes[i]->samples.inlinees.count);
    }
}

static void write_metadata(struct writer *w)
{
    uint32_t flags =
        flag_if(w->kind.is_probe_based, PK_METADATA_HAS_CHECKSUMS) |
        flag_if(w->kind.has_contexts || w->kind.is_preinlined, PK_METADATA_HAS_ATTRIBUTES);
    struct pk_sink *sink = start(w, PK_SECTION_METADATA, flags);
    if (flags)
        pk_put_in_pieces(sink, w->order, nodes_with_metadata(w)->count, PK_PIECE_NITEMS,
                         put_some_metadata, w);
}

static bool has_part(const struct writer *w, enum part part)
{
    if (w->options->splits_layout)
        return part != CONTEXTS || w->kind.has_contexts;
    return !is_flat(part);
}

/* Where LLVM puts them: each table of offsets comes after what it points into. */
static enum part part_at(const struct writer *w, size_t place)
{
    static const enum part usual[NPARTS] = {SUMMARY, NAMES,         CONTEXTS,     PROFILES, SYMBOLS,
                                            OFFSETS, FLAT_PROFILES, FLAT_OFFSETS, METADATA};
    static const enum part split[NPARTS] = {SUMMARY,      NAMES,   CONTEXTS,
                                            PROFILES,     OFFSETS, FLAT_PROFILES,
                                            FLAT_OFFSETS, SYMBOLS, METADATA};
    return (w->options->splits_layout ? split : usual)[place];
}

/* With no output, each section is held in memory. */
static void write_sections(struct writer *w, struct pk_sink *output)
{
    void (*const writers[NPARTS])(struct writer *w) = {
        [SUMMARY] = write_summary,
        [NAMES] = write_names,
        [CONTEXTS] = write_contexts,
        [OFFSETS] = w->has_name_trees ? write_tree_offsets : write_offsets,
        [PROFILES] = write_profiles,
        [FLAT_OFFSETS] = w->has_name_trees ? write_tree_offsets : write_offsets,
        [FLAT_PROFILES] = write_profiles,
        [SYMBOLS] = write_symbols,
        [METADATA] = write_metadata,
    };
    for (size_t place = 0; place < NPARTS && !w->order->out_of_memory; place++) {
        w->part = part_at(w, place);
        if (!has_part(w, w->part))
            continue;
        w->sink = output ? output : &w->held[w->part];
        uint64_t offset = pk_sink_offset(w->sink);
        writers[w->part](w);
        w->entries[w->part].nbytes = pk_sink_offset(w->sink) - offset;
        w->order->out_of_memory |= w->held[w->part].errnum != 0;
    }
}

static struct pk_error *compress(void *writer, unsigned thread, size_t part)
{
    (void)thread;
    struct writer *w = writer;
    struct pk_sink packed = PK_MEMORY_SINK;
    bool ok =
        !w->held[part].used || pk_put_deflated(&packed, w->held[part].buffer, w->held[part].used);
    pk_sink_free(&w->held[part]);
    w->held[part] = packed;
    w->entries[part].nbytes = packed.used;
    return ok ? NULL : pk_error_nomem();
}

struct table {
    uint8_t bytes[sizeof(uint64_t) + (size_t)NPARTS * PK_SECTION_ENTRY_NBYTES];
    size_t nbytes;
};

/* The table of sections, which is to go at this offset in the file. */
static struct table make_table(struct writer *w, uint64_t offset)
{
    size_t nsections = 0;
    for (enum part part = 0; part < NPARTS; part++)
        nsections += has_part(w, part);
    offset += sizeof(uint64_t) + nsections * PK_SECTION_ENTRY_NBYTES;
    for (size_t place = 0; place < NPARTS; place++) {
        w->entries[part_at(w, place)].offset = offset;
        offset += w->entries[part_at(w, place)].nbytes;
    }
    struct table table = {.nbytes = sizeof(uint64_t)};
    pk_store_le64(table.bytes, nsections);
    for (enum part part = 0; part < NPARTS; part++) {
        const struct pk_section *entry = &w->entries[part];
        const uint64_t fields[] = {entry->type,
                                   (uint64_t)entry->own_flags << 32 | entry->common_flags,
                                   entry->offset, entry->nbytes};
        for (size_t i = 0; has_part(w, part) && i < PK_COUNT_OF(fields); i++) {
            pk_store_le64(table.bytes + table.nbytes, fields[i]);
            table.nbytes += sizeof *fields;
        }
    }
    return table;
}

/* Returns the offset of the table. */
static uint64_t put_header(struct writer *w, struct pk_sink *sink)
{
    pk_binary_put_start(sink, PK_SAMPLE_EXTENSIBLE_MAGIC,
                        w->options->version ? w->options->version : PK_DEFAULT_SAMPLE_VERSION);
    uint64_t offset = pk_sink_offset(sink);
    struct table table = make_table(w, offset);
    pk_put(sink, table.bytes, table.nbytes);
    return offset;
}

static void write_directly(struct writer *w, struct pk_sink *sink)
{
    uint64_t offset = put_header(w, sink);
    write_sections(w, sink);
    struct table table = make_table(w, offset);
    pk_sink_overwrite(sink, offset, table.bytes, table.nbytes);
}

static void write_from_memory(struct writer *w, struct pk_sink *sink)
{
    for (size_t part = 0; part < NPARTS; part++)
        w->held[part] = PK_MEMORY_SINK;
    write_sections(w, NULL);
    if (w->options->compresses && pk_for_each(w->order->nthreads, NPARTS, compress, w))
        w->order->out_of_memory = true;
    bool is_whole = !w->order->out_of_memory && !w->has_long_offset;
    if (is_whole)
        put_header(w, sink);
    for (size_t place = 0; place < NPARTS; place++) {
        struct pk_sink *held = &w->held[part_at(w, place)];
        if (is_whole)
            pk_put(sink, held->buffer, held->used);
        pk_sink_free(held);
    }
}

struct pk_error *pk_sample_write_extensible(struct pk_sample_order *order,
                                            const struct pk_sample_write_options *options,
                                            struct pk_sink *sink)
{
    size_t count = order->contexts.count;
    struct writer w = {.order = order,
                       .options = options,
                       .kind = order->profile->kind,
                       .offsets = pk_arena_array(&order->arena, count, sizeof *w.offsets),
                       .piece_offsets = pk_arena_zeros(
                           &order->arena, pk_nranges(order->nodes.count, PK_PIECE_NITEMS) + 1,
                           sizeof *w.piece_offsets),
                       .has_name_trees = pk_writes_name_trees(order->profile->kind, options)};
    if (!w.offsets || !w.piece_offsets ||
        (w.has_name_trees && !pk_rank_by_search_trees(order, w.tree_sizes)))
        return pk_error_nomem();
    if (!options->compresses && (sink->is_draft || sink->fd < 0))
        write_directly(&w, sink);
    else
        write_from_memory(&w, sink);
    if (w.has_long_offset)
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "%s: " PK_SAY_SAMPLE_TOO_LARGE
                         ": searchable names cannot reach past 4 GiB of samples",
                         options->path);
    return NULL;
}
