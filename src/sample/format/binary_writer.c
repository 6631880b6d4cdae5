/* binary_writer.c - the parts that both binary formats have. binary_reader.c shows the layout. */
#include "sample/format/binary.h"
#include "sample/format/pieces.h"
#include "sample/summarize.h"

void pk_binary_put_start(struct pk_sink *sink, uint64_t magic, uint64_t version)
{
    pk_put_uleb(sink, magic);
    pk_put_uleb(sink, version);
}

void pk_binary_put_location(struct pk_sink *sink, uint64_t location)
{
    pk_put_ulebs(sink, (const uint64_t[]){pk_line_of(location), pk_discriminator_of(location)}, 2);
}

void pk_binary_put_summary(struct pk_sink *sink, const struct pk_sample_summary *summary)
{
    const struct pk_summary_totals *totals = &summary->totals;
    const uint64_t fields[] = {totals->total,   totals->max_count,  totals->max_function_count,
                               totals->ncounts, totals->nfunctions, summary->ncutoffs};
    for (size_t i = 0; i < PK_COUNT_OF(fields); i++)
        pk_put_uleb(sink, fields[i]);
    for (size_t i = 0; i < summary->ncutoffs; i++) {
        pk_put_uleb(sink, summary->cutoffs[i].share);
        pk_put_uleb(sink, summary->cutoffs[i].min_count);
        pk_put_uleb(sink, summary->cutoffs[i].ncounts);
    }
}

static void put_some_names(void *context, struct pk_sample_order *order, struct pk_sink *sink,
                           struct pk_range range)
{
    enum { LOOKAHEAD = 4 };
    static const char unique_suffix[] = ".__uniq.";
    struct pk_ranked_function *const *functions = order->functions.items;
    for (size_t i = range.start; i < range.end; i++) {
        if (i + LOOKAHEAD < range.end)
            pk_prefetch(functions[i + LOOKAHEAD]->name, 2 * (size_t)PK_CACHE_LINE_NBYTES);
        pk_put_ranked(sink, functions[i]);
        pk_put_byte(sink, '\0');
    }
    if (sink->used && memmem(sink->buffer, sink->used, unique_suffix, strlen(unique_suffix)))
        *(atomic_bool *)context = true;
}

bool pk_binary_put_names(struct pk_sink *sink, struct pk_sample_order *order)
{
    atomic_bool has_unique_suffix = false;
    pk_put_uleb(sink, order->functions.count);
    pk_put_in_pieces(sink, order, order->functions.count, PK_PIECE_NITEMS, put_some_names,
                     &has_unique_suffix);
    return has_unique_suffix;
}

PK_NEVER_INLINE static void put_counts(struct pk_sink *sink, struct pk_sample_order *order,
                                       const struct pk_counts *counts, bool are_lines)
{
    pk_put_uleb(sink, pk_counts_nlocations(counts));
    for (size_t next = 0; next < counts->count;) {
        const struct pk_count *line = &counts->items[next];
        /* Most lines have no call targets, and so need no sorting and only one write. */
        if (are_lines && (next + 1 == counts->count || line[1].location != line->location)) {
            pk_put_ulebs(sink,
                         (const uint64_t[]){pk_line_of(line->location),
                                            pk_discriminator_of(line->location), line->count, 0},
                         4);
            next++;
            continue;
        }
        struct pk_ranked_site site = pk_next_site(order, counts, &next);
        pk_binary_put_location(sink, site.location);
        if (are_lines)
            pk_put_uleb(sink, site.count);
        pk_put_uleb(sink, site.ntargets);
        for (size_t i = 0; i < site.ntargets; i++) {
            pk_put_uleb(sink, site.targets[i].function->rank);
            pk_put_uleb(sink, site.targets[i].count);
        }
    }
}

void pk_binary_put_node(struct pk_sink *sink, struct pk_sample_order *order,
                        const struct pk_node *node, size_t index, bool with_vtables)
{
    const struct pk_samples *samples = &node->samples;
    if (node->caller)
        pk_put_ulebs(sink, (const uint64_t[]){samples->head, index, samples->total}, 3);
    else
        pk_put_ulebs(sink,
                     (const uint64_t[]){pk_line_of(node->location),
                                        pk_discriminator_of(node->location), node->rank,
                                        samples->total},
                     4);
    put_counts(sink, order, &samples->body, true);
    pk_put_uleb(sink, samples->inlinees.count);
    if (!with_vtables)
        return;
    for (size_t i = 0; i < samples->inlinees.count; i++)
        pk_binary_put_node(sink, order, pk_walk_to(&samples->inlinees, i), 0, true);
    put_counts(sink, order, &samples->vtables, false);
}

static void put_some_profiles(void *context, struct pk_sample_order *order, struct pk_sink *sink,
                              struct pk_range range)
{
    (void)context;
    struct pk_piece_nodes piece;
    pk_gather_piece(&piece, order, range, true);
    for (size_t i = 0; i < piece.count; i++) {
        const struct pk_node *node = pk_piece_node(&piece, i);
        pk_binary_put_node(sink, order, node, node->rank, false);
    }
}

struct pk_error *pk_sample_write_binary(struct pk_sample_order *order,
                                        const struct pk_sample_write_options *options,
                                        struct pk_sink *sink)
{
    const struct pk_sample_summary *summary =
        pk_sample_summarize(order->profile, options->summary_merges_contexts);
    if (!summary)
        return pk_error_nomem();
    pk_binary_put_start(sink, PK_SAMPLE_BINARY_MAGIC, PK_DEFAULT_SAMPLE_VERSION);
    pk_binary_put_summary(sink, summary);
    pk_binary_put_names(sink, order);
    pk_put_in_pieces(sink, order, order->nodes.count, PK_PIECE_NITEMS, put_some_profiles, NULL);
    return NULL;
}
