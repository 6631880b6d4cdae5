/* extensible_writer.c - builds each section in memory, since the table before them has their sizes.
 */
#include "base/deflate.h"
#include "base/kinds.h"
#include "sample/contexts.h"
#include "sample/format/binary.h"
#include "sample/format/sections.h"
#include "sample/summarize.h"

enum { MAX_NSECTIONS = 9 };

enum share { ALL_FUNCTIONS, THOSE_WITH_INLINEES, THOSE_WITHOUT };

struct writer {
    struct pk_sample_order *order;
    const struct pk_sample_write_options *options;
    struct pk_sample_kind kind;
    struct pk_sink content; /* every section, in the order of the file */
    struct pk_section
        sections[MAX_NSECTIONS]; /* in the order of reading; offsets count in content */
    size_t nsections;
    uint64_t *offsets; /* of each context's profile in its section */
    bool out_of_memory;
};

/* Takes the next place in the table. A reader needs the offsets before the profiles they point
 * into. */
static struct pk_section *plan(struct writer *w, enum pk_section_type type, uint32_t flags)
{
    struct pk_section *section = &w->sections[w->nsections++];
    *section = (struct pk_section){type, w->options->compresses ? PK_SECTION_IS_COMPRESSED : 0,
                                   flags, 0, 0};
    return section;
}

/* Makes a section of whatever was written since the last one. */
static void finish(struct writer *w, struct pk_section *section, size_t start)
{
    struct pk_sink *content = &w->content;
    if (section->common_flags & PK_SECTION_IS_COMPRESSED && content->used > start) {
        struct pk_sink packed = PK_MEMORY_SINK;
        w->out_of_memory |=
            !pk_put_deflated(&packed, content->buffer + start, content->used - start);
        content->used = start;
        pk_put(content, packed.buffer, packed.used);
        pk_sink_free(&packed);
    }
    section->offset = start;
    section->nbytes = content->used - start;
}

static uint32_t flag_if(bool condition, uint32_t flag)
{
    return condition ? flag : 0;
}

static void write_summary(struct writer *w)
{
    const struct pk_sample_summary *summary =
        pk_sample_summarize(w->order->profile, w->options->summary_merges_contexts);
    size_t start = w->content.used;
    if (summary)
        pk_binary_put_summary(&w->content, summary);
    w->out_of_memory |= !summary;
    uint32_t flags = flag_if(w->options->is_partial, PK_SUMMARY_IS_PARTIAL) |
                     flag_if(w->kind.has_contexts, PK_SUMMARY_HAS_CONTEXTS) |
                     flag_if(w->kind.is_flow_sensitive, PK_SUMMARY_IS_FLOW_SENSITIVE) |
                     flag_if(w->kind.is_preinlined, PK_SUMMARY_IS_PREINLINED) |
                     flag_if(w->options->writes_vtables, PK_SUMMARY_HAS_VTABLES);
    finish(w, plan(w, PK_SECTION_SUMMARY, flags), start);
}

/* One function without a name makes the table one of MD5s: its number as a name would match
 * nothing. */
static void write_names(struct writer *w)
{
    const struct pk_sample_order *order = w->order;
    size_t start = w->content.used;
    uint32_t flags = 0;
    if (w->options->uses_md5 || order->nnameless) {
        flags = PK_NAMES_ARE_MD5S | PK_NAMES_HAVE_FIXED_SIZE;
        pk_put_uleb(&w->content, order->functions.count);
        for (size_t i = 0; i < order->functions.count; i++)
            pk_put_le64(&w->content, order->functions.items[i]->md5);
    } else {
        pk_binary_put_names(&w->content, order);
        for (size_t i = 0; !flags && i < order->functions.count; i++)
            flags = flag_if(strstr(order->functions.items[i]->name->text, ".__uniq.") != NULL,
                            PK_NAMES_HAVE_UNIQUE_SUFFIXES);
    }
    finish(w, plan(w, PK_SECTION_NAMES, flags), start);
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
        pk_binary_put_location(frames, node->callees.items[i]->location);
        put_contexts(sink, node->callees.items[i], depth + 1, frames);
    }
    frames->used = callers_nbytes;
}

static void write_contexts(struct writer *w)
{
    const struct pk_children *bases = &w->order->profile->root.callees;
    struct pk_sink frames = PK_MEMORY_SINK;
    size_t start = w->content.used;
    pk_put_uleb(&w->content, w->kind.has_contexts ? w->order->contexts.count : 0);
    for (size_t i = 0; w->kind.has_contexts && i < bases->count; i++)
        put_contexts(&w->content, bases->items[i], 1, &frames);
    w->out_of_memory |= frames.errnum != 0;
    pk_sink_free(&frames);
    finish(w, plan(w, PK_SECTION_CONTEXTS, 0), start);
}

static size_t index_of(const struct writer *w, size_t context)
{
    return w->kind.has_contexts ? context : w->order->contexts.items[context]->rank;
}

static bool is_in(const struct writer *w, enum share share, size_t context)
{
    return share == ALL_FUNCTIONS ||
           (share == THOSE_WITH_INLINEES) ==
               (w->order->contexts.items[context]->samples.inlinees.count > 0);
}

/* Returns the section for their offsets, which is yet to be written. */
static struct pk_section *write_profiles(struct writer *w, enum share share)
{
    struct pk_sample_order *order = w->order;
    struct pk_section *offsets =
        plan(w, PK_SECTION_OFFSETS, flag_if(w->kind.has_contexts, PK_OFFSETS_ARE_ORDERED));
    struct pk_section *profiles = plan(w, PK_SECTION_PROFILES, 0);
    offsets->common_flags = profiles->common_flags |=
        flag_if(share == THOSE_WITHOUT, PK_SECTION_IS_FLAT);
    size_t start = w->content.used;
    for (size_t i = 0; i < order->contexts.count; i++) {
        size_t context = (size_t)order->hottest[i].number;
        pk_prefetch_hottest(order, i);
        if (!is_in(w, share, context))
            continue;
        w->offsets[context] = w->content.used - start;
        pk_binary_put_profile(&w->content, order, &order->contexts.items[context]->samples,
                              index_of(w, context), w->options->writes_vtables);
    }
    finish(w, profiles, start);
    return offsets;
}

static void write_offsets(struct writer *w, struct pk_section *section, enum share share)
{
    size_t ncontexts = w->order->contexts.count;
    size_t count = 0;
    for (size_t i = 0; i < ncontexts; i++)
        count += is_in(w, share, i);
    size_t start = w->content.used;
    pk_put_uleb(&w->content, count);
    for (size_t i = 0; i < ncontexts; i++) {
        /* In the order of the trie, a compiler finds a function's callees right after it. */
        size_t context = w->kind.has_contexts ? i : (size_t)w->order->hottest[i].number;
        if (is_in(w, share, context)) {
            pk_put_uleb(&w->content, index_of(w, context));
            pk_put_uleb(&w->content, w->offsets[context]);
        }
    }
    finish(w, section, start);
}

static void write_symbols(struct writer *w)
{
    pk_name_list symbols = {0};
    size_t start = w->content.used;
    w->out_of_memory |= !pk_sample_sorted_symbols(w->order->profile, &symbols);
    for (size_t i = 0; i < symbols.count; i++)
        pk_put(&w->content, symbols.items[i]->text, symbols.items[i]->length + 1);
    free(symbols.items);
    finish(w, plan(w, PK_SECTION_SYMBOLS, 0), start);
}

static void put_metadata(struct writer *w, const struct pk_samples *samples, size_t index,
                         uint32_t flags)
{
    pk_put_uleb(&w->content, index);
    if (flags & PK_METADATA_HAS_CHECKSUMS)
        pk_put_uleb(&w->content, samples->checksum);
    if (flags & PK_METADATA_HAS_ATTRIBUTES)
        pk_put_uleb(&w->content, samples->attributes);
    if (w->kind.has_contexts)
        return;
    pk_put_uleb(&w->content, samples->inlinees.count);
    for (size_t i = 0; i < samples->inlinees.count; i++) {
        const struct pk_node *inlinee = samples->inlinees.items[i];
        pk_binary_put_location(&w->content, inlinee->location);
        put_metadata(w, &inlinee->samples, inlinee->rank, flags);
    }
}

static void write_metadata(struct writer *w)
{
    uint32_t flags =
        flag_if(w->kind.is_probe_based, PK_METADATA_HAS_CHECKSUMS) |
        flag_if(w->kind.has_contexts || w->kind.is_preinlined, PK_METADATA_HAS_ATTRIBUTES);
    size_t start = w->content.used;
    for (size_t i = 0; flags && i < w->order->contexts.count; i++)
        put_metadata(w, &w->order->contexts.items[i]->samples, index_of(w, i), flags);
    finish(w, plan(w, PK_SECTION_METADATA, flags), start);
}

static void write_sections(struct writer *w)
{
    write_summary(w);
    write_names(w);
    if (!w->options->splits_layout || w->kind.has_contexts)
        write_contexts(w);
    if (w->options->splits_layout) {
        write_offsets(w, write_profiles(w, THOSE_WITH_INLINEES), THOSE_WITH_INLINEES);
        write_offsets(w, write_profiles(w, THOSE_WITHOUT), THOSE_WITHOUT);
        write_symbols(w);
    } else {
        struct pk_section *offsets = write_profiles(w, ALL_FUNCTIONS);
        write_symbols(w);
        write_offsets(w, offsets, ALL_FUNCTIONS);
    }
    write_metadata(w);
}

struct pk_error *pk_sample_write_extensible(struct pk_sample_order *order,
                                            const struct pk_sample_write_options *options,
                                            struct pk_sink *sink)
{
    struct writer w = {.order = order,
                       .options = options,
                       .kind = order->profile->kind,
                       .content = PK_MEMORY_SINK,
                       .offsets =
                           pk_arena_array(&order->arena, order->contexts.count, sizeof *w.offsets)};
    if (w.offsets)
        write_sections(&w);
    bool ok = w.offsets && !w.out_of_memory && !w.content.errnum;
    if (ok) {
        pk_binary_put_start(sink, PK_SAMPLE_EXTENSIBLE_MAGIC);
        pk_put_le64(sink, w.nsections);
        uint64_t header_nbytes = pk_sink_offset(sink) + w.nsections * PK_SECTION_ENTRY_NBYTES;
        for (const struct pk_section *section = w.sections; section < w.sections + w.nsections;
             section++) {
            pk_put_le64(sink, section->type);
            pk_put_le64(sink, (uint64_t)section->own_flags << 32 | section->common_flags);
            pk_put_le64(sink, header_nbytes + section->offset);
            pk_put_le64(sink, section->nbytes);
        }
        pk_put(sink, w.content.buffer, w.content.used);
    }
    pk_sink_free(&w.content);
    return ok ? NULL : pk_error_nomem();
}
