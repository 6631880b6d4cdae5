#include "sample/contexts.h"
#include "sample/format/formats.h"
#include "sample/format/text_names.h"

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

static bool has_line(const struct pk_samples *samples, uint64_t location)
{
    size_t index = pk_counts_seek(&samples->body, location, PK_THE_LINE_ITSELF);
    return index < samples->body.count && samples->body.items[index].location == location;
}

/* Vtables follow their line, else their inlinees. Those with neither come after all the lines. */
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
        if (!has_line(samples, site.location) &&
            (i == inlinees->count || inlinees->items[i]->location != site.location))
            write_vtables(w, site, indent);
    }
}

static void write_metadata(struct pk_sink *sink, size_t indent, const char *label, uint64_t value)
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
        write_metadata(w->sink, 0, ":", inlinee->samples.total);
        write_samples(w, &inlinee->samples, indent + 1);
        if (samples->vtables.count && pk_is_last_at_location(inlinees, i) &&
            !has_line(samples, inlinee->location))
            write_vtables(w, pk_vtables_at(w->order, samples, inlinee->location), indent);
    }
    if (w->order->profile->kind.is_probe_based)
        write_metadata(w->sink, indent, "!CFGChecksum: ", samples->checksum);
    if (samples->attributes)
        write_metadata(w->sink, indent, "!Attributes: ", samples->attributes);
}

struct pk_error *pk_sample_write_text(struct pk_sample_order *order,
                                      const struct pk_sample_write_options *options,
                                      struct pk_sink *sink)
{
    struct pk_error *err = pk_check_text_names(order, options->path);
    if (err)
        return err;
    const struct writer w = {order, sink};
    bool has_contexts = order->profile->kind.has_contexts;
    for (size_t i = 0; i < order->contexts.count; i++) {
        const struct pk_node *context = pk_nth_hottest(order, i);
        pk_put_string(sink, has_contexts ? "[" : "");
        pk_put_context(sink, order->profile->functions, context);
        pk_put_string(sink, has_contexts ? "]:" : ":");
        pk_put_decimal(sink, context->samples.total);
        write_metadata(sink, 0, ":", context->samples.head);
        write_samples(&w, &context->samples, 1);
        if (options->splits_layout && !context->samples.inlinees.count)
            pk_put_string(sink, " !Flat\n");
    }
    return NULL;
}
