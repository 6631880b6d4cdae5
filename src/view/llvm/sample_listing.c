#include "view/llvm/sample_listing.h"

#include "sample/contexts.h"
#include "sample/summarize.h"
#include "view/llvm/summary_listing.h"

static void put_indented(struct pk_sink *sink, size_t indent, const char *text)
{
    pk_put_spaces(sink, indent);
    pk_put_string(sink, text);
}

static void put_located(struct pk_sink *sink, size_t indent, uint64_t location, const char *text)
{
    pk_put_spaces(sink, indent);
    pk_put_location(sink, location);
    pk_put_string(sink, text);
}

PK_NEVER_INLINE static void list_vtables(struct pk_sink *sink, struct pk_sample_order *order,
                                         const struct pk_samples *samples, uint64_t location,
                                         size_t indent)
{
    struct pk_ranked_site site = pk_vtables_at(order, samples, location);
    if (!site.ntargets)
        return;
    put_located(sink, indent, location, ": vtables: ");
    pk_put_targets(sink, site, "", " ");
    pk_put_byte(sink, '\n');
}

PK_NEVER_INLINE static void list_body(struct pk_sink *sink, struct pk_sample_order *order,
                                      const struct pk_samples *samples, size_t indent)
{
    if (samples->checksum)
        pk_putf(sink, "CFG checksum %" PRIu64 "\n", samples->checksum);
    pk_putf(sink, "%" PRIu64 ", %" PRIu64 ", %zu sampled lines\n", samples->total, samples->head,
            pk_counts_nlocations(&samples->body));
    if (!samples->body.count) {
        put_indented(sink, indent, "No samples collected in the function's body\n");
        return;
    }
    put_indented(sink, indent, "Samples collected in the function's body {\n");
    for (size_t next = 0; next < samples->body.count;) {
        struct pk_ranked_site site = pk_next_site(order, &samples->body, &next);
        put_located(sink, indent + 2, site.location, ": ");
        pk_put_decimal(sink, site.count);
        pk_put_string(sink, site.ntargets ? ", calls:" : "");
        pk_put_targets(sink, site, " ", "");
        pk_put_byte(sink, '\n');
        list_vtables(sink, order, samples, site.location, indent + 2);
    }
    put_indented(sink, indent, "}\n");
}

static void list_samples(struct pk_sink *sink, struct pk_sample_order *order,
                         const struct pk_samples *samples, size_t indent)
{
    list_body(sink, order, samples, indent);
    const struct pk_children *inlinees = &samples->inlinees;
    if (!inlinees->count) {
        put_indented(sink, indent, "No inlined callsites in this function\n");
        return;
    }
    put_indented(sink, indent, "Samples collected in inlined callsites {\n");
    for (size_t i = 0; i < inlinees->count; i++) {
        const struct pk_node *inlinee = inlinees->items[i];
        put_located(sink, indent + 2, inlinee->location, ": inlined callee: ");
        pk_put_ranked(sink, order->functions.items[inlinee->rank]);
        pk_put_string(sink, ": ");
        list_samples(sink, order, &inlinee->samples, indent + 4);
        if (pk_is_last_at_location(inlinees, i))
            list_vtables(sink, order, samples, inlinee->location, indent + 2);
    }
    put_indented(sink, indent, "}\n");
}

/* LLVM lists a function that it does not find as one with no name and no samples. */
static void list_context(struct pk_sink *sink, struct pk_sample_order *order,
                         const struct pk_node *context)
{
    static const struct pk_samples none;
    bool is_found = context && context->samples.exist;
    pk_put_string(sink, "Function: ");
    if (is_found)
        pk_put_context(sink, order->profile->functions, context);
    pk_put_string(sink, ": ");
    list_samples(sink, order, is_found ? &context->samples : &none, 0);
}

static const struct pk_node *find(struct pk_sample_profile *profile, struct pk_text name)
{
    if (!profile->kind.has_contexts)
        return pk_find_child(&profile->root.callees, 0, pk_md5(name));
    bool is_bracketed = name.length > 2 && name.data[0] == '[' && name.data[name.length - 1] == ']';
    return is_bracketed ? pk_find_context(profile, (struct pk_text){name.data + 1, name.length - 2})
                        : NULL;
}

static bool list_symbols(struct pk_sink *sink, const struct pk_sample_profile *profile)
{
    pk_name_list symbols = {0};
    bool ok = pk_sample_sorted_symbols(profile, &symbols);
    pk_put_string(sink, "======== Dump profile symbol list ========\n");
    for (size_t i = 0; ok && i < symbols.count; i++)
        pk_putf(sink, "%s\n", symbols.items[i]->text);
    free(symbols.items);
    return ok;
}

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole * 100 : 0;
}

static void list_hot_function(struct pk_sink *sink, const struct pk_sample_profile *profile,
                              const struct pk_node *context, uint64_t total)
{
    enum { MAX_COLUMN = 24, ENTRY_COLUMN = 42, NAME_COLUMN = 58 };
    const struct pk_samples *samples = &context->samples;
    uint64_t row_start = pk_sink_offset(sink);
    pk_putf(sink, " %" PRIu64 " (%.2f%%)", samples->total,
            total ? (double)samples->total * 100.0 / (double)total : 0);
    pk_pad_to(sink, row_start, MAX_COLUMN);
    pk_put_decimal(sink, pk_samples_max_count(samples));
    pk_pad_to(sink, row_start, ENTRY_COLUMN);
    pk_put_decimal(sink, pk_samples_entry_count(samples, profile->kind.has_contexts));
    pk_pad_to(sink, row_start, NAME_COLUMN);
    pk_put_context(sink, profile->functions, context);
    pk_put_byte(sink, '\n');
}

static void list_hot_functions(struct pk_sink *sink, const struct pk_sample_order *order,
                               const struct pk_sample_summary *summary, size_t top_count)
{
    uint64_t threshold = 0;
    for (size_t i = summary->ncutoffs; i-- > 0;)
        if (summary->cutoffs[i].share == PK_HOT_SHARE)
            threshold = summary->cutoffs[i].min_count;
    size_t count = order->contexts.count;
    size_t nhot = 0;
    uint64_t total = 0;
    uint64_t hot_total = 0;
    for (size_t i = 0; i < count; i++) {
        const struct pk_samples *samples = &order->contexts.items[i]->samples;
        bool is_hot = pk_samples_max_count(samples) >= threshold;
        nhot += is_hot;
        total += samples->total;
        hot_total += is_hot ? samples->total : 0;
    }
    pk_putf(sink,
            "%zu out of %zu functions with profile (%.2f%%) are considered hot functions (max "
            "sample >= %" PRIu64 ").\n"
            "%" PRIu64 " out of %" PRIu64 " profile counts (%.2f%%) are from hot functions.\n"
            " Total sample (%%)       Max sample        Entry sample    Function name\n",
            nhot, count, percent(nhot, count), threshold, hot_total, total,
            percent(hot_total, total));
    for (size_t i = 0, left = top_count ? top_count : nhot; i < count && left; i++) {
        if (pk_samples_max_count(&pk_nth_hottest(order, i)->samples) >= threshold) {
            list_hot_function(sink, order->profile, pk_nth_hottest(order, i), total);
            left--;
        }
    }
}

static bool list_all(struct pk_sink *sink, struct pk_sample_order *order,
                     const struct pk_sample_listing *listing)
{
    struct pk_sample_profile *profile = order->profile;
    if (listing->as_json)
        pk_list_samples_as_json(sink, order);
    else if (listing->function)
        list_context(sink, order, find(profile, pk_text_of(listing->function)));
    else
        for (size_t i = 0; i < order->contexts.count; i++)
            list_context(sink, order, pk_nth_hottest(order, i));
    if (listing->symbols && !list_symbols(sink, profile))
        return false;

    bool lists_hot = listing->hot_functions || listing->top_count;
    if (!listing->detailed_summary && !lists_hot)
        return true;
    const struct pk_sample_summary *summary = profile->stored_summary;
    if (!summary)
        summary = pk_sample_summarize(profile, listing->summary_merges_contexts);
    if (summary && listing->detailed_summary) {
        pk_list_totals(sink, &summary->totals);
        pk_list_cutoffs(sink, &summary->totals, summary->cutoffs, summary->ncutoffs);
    }
    if (summary && lists_hot)
        list_hot_functions(sink, order, summary, listing->top_count);
    return summary != NULL;
}

struct pk_error *pk_list_samples(struct pk_sink *sink, struct pk_sample_profile *profile,
                                 const struct pk_sample_listing *listing)
{
    struct pk_sample_order order;
    bool ok = pk_sample_order_init(&order, profile, true) && list_all(sink, &order, listing) &&
              !order.out_of_memory;
    pk_sample_order_free(&order);
    return ok ? NULL : pk_error_nomem();
}
