#include "sample/contexts.h"
#include "sample/format/formats.h"
#include "sample/format/pieces.h"
#include "sample/format/text_names.h"

enum { NODES_PER_PIECE = 64 };

struct writer {
    struct pk_sample_order *order;
    struct pk_sink *sink;
};

static void start_line(struct pk_sink *sink, size_t indent, uint64_t location)
{
    pk_put_spaces(sink, indent);
    pk_put_location(sink, location);
    pk_put_string(sink, ": ");
}

static void write_vtables(const struct writer *w, struct pk_ranked_site site, size_t indent)
{
    if (!site.ntargets)
        return;
    start_line(w->sink, indent, site.location);
    pk_put_string(w->sink, "vtables ");
    pk_put_targets(w->sink, site, "", " ");
    pk_put_byte(w->sink, '\n');
}

/*
 * The vtables of a location follow its line or, if it has none, its inlinees. Those of a location
 * with neither come after all the lines.
 */
PK_NEVER_INLINE static void write_lines(const struct writer *w, const struct pk_samples *samples,
                                        size_t indent)
{
    for (size_t next = 0; next < samples->body.count;) {
        struct pk_ranked_site site = pk_next_site(w->order, &samples->body, &next);
        start_line(w->sink, indent, site.location);
        pk_put_decimal(w->sink, site.count);
        pk_put_targets(w->sink, site, " ", "");
        pk_put_byte(w->sink, '\n');
        if (samples->vtables.count)
            write_vtables(w, pk_vtables_at(w->order, samples, site.location), indent);
    }
    const struct pk_children *inlinees = &samples->inlinees;
    for (size_t next = 0, i = 0; next < samples->vtables.count;) {
        struct pk_ranked_site site = pk_next_site(w->order, &samples->vtables, &next);
        while (i < inlinees->count && inlinees->items[i]->location < site.location)
            i++;
        if (!pk_counts_find(&samples->body, site.location, PK_THE_LINE_ITSELF) &&
            (i == inlinees->count || inlinees->items[i]->location != site.location))
            write_vtables(w, site, indent);
    }
}

static void end_line_with(struct pk_sink *sink, size_t indent, const char *label, uint64_t value)
{
    pk_put_spaces(sink, indent);
    pk_put_string(sink, label);
    pk_put_decimal(sink, value);
    pk_put_byte(sink, '\n');
}

static void write_samples(const struct writer *w, const struct pk_samples *samples, size_t indent)
{
    write_lines(w, samples, indent);
    const struct pk_children *inlinees = &samples->inlinees;
    for (size_t i = 0; i < inlinees->count; i++) {
        const struct pk_node *inlinee = inlinees->items[i];
        start_line(w->sink, indent, inlinee->location);
        pk_put_ranked(w->sink, w->order->functions.items[inlinee->rank]);
        end_line_with(w->sink, 0, ":", inlinee->samples.total);
        write_samples(w, &inlinee->samples, indent + 1);
        if (samples->vtables.count && pk_is_last_at_location(inlinees, i) &&
            !pk_counts_find(&samples->body, inlinee->location, PK_THE_LINE_ITSELF))
            write_vtables(w, pk_vtables_at(w->order, samples, inlinee->location), indent);
    }
    if (w->order->profile->kind.is_probe_based)
        end_line_with(w->sink, indent, "!CFGChecksum: ", samples->checksum);
    if (samples->attributes)
        end_line_with(w->sink, indent, "!Attributes: ", samples->attributes);
}

/* As pk_put_context(), but a rank finds a name without a lock. */
static void write_frames(const struct writer *w, const struct pk_node *context)
{
    if (context->caller->caller) {
        write_frames(w, context->caller);
        pk_put_byte(w->sink, ':');
        pk_put_location(w->sink, context->location);
        pk_put_string(w->sink, " @ ");
    }
    pk_put_ranked(w->sink, w->order->functions.items[context->rank]);
}

static void write_contexts(void *splits_layout, struct pk_sample_order *order, struct pk_sink *sink,
                           struct pk_range range)
{
    const struct writer w = {order, sink};
    bool has_contexts = order->profile->kind.has_contexts;
    struct pk_piece_nodes piece;
    pk_gather_piece(&piece, order, range, false);
    for (size_t i = 0; i < piece.count; i++) {
        const struct pk_node *context = pk_piece_node(&piece, i);
        pk_put_string(sink, has_contexts ? "[" : "");
        write_frames(&w, context);
        pk_put_string(sink, has_contexts ? "]:" : ":");
        pk_put_decimal(sink, context->samples.total);
        end_line_with(sink, 0, ":", context->samples.head);
        write_samples(&w, &context->samples, 1);
        if (*(const bool *)splits_layout && !context->samples.inlinees.count)
            pk_put_string(sink, " !Flat\n");
    }
}

struct pk_error *pk_sample_write_text(struct pk_sample_order *order,
                                      const struct pk_sample_write_options *options,
                                      struct pk_sink *sink)
{
    struct pk_error *err = pk_check_text_names(order, options->path);
    if (!err)
        pk_put_in_pieces(sink, order, order->nodes.count, NODES_PER_PIECE, write_contexts,
                         &(bool){options->splits_layout});
    return err;
}
