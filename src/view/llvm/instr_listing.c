#include "view/llvm/instr_listing.h"

#include "instr/format/text.h"
#include "view/llvm/summary_listing.h"

/* The kinds of value in the order listed, with their headings. */
static const struct kind_words {
    enum pk_value_kind kind;
    bool even_without_sites;
    const char *site_count, *results, *statistics;
} kinds[PK_NVALUE_KINDS] = {
    {PK_CALL_TARGETS, true, "Indirect Call Site Count", "Indirect Target Results",
     "indirect call sites"},
    {PK_VTABLES, true, "Number of instrumented vtables", "VTable Results", "vtable"},
    {PK_MEMOP_SIZES, false, "Number of Memory Intrinsics Calls", "Memory Intrinsic Size Results",
     "memory intrinsic calls sizes"},
};

struct lister {
    struct pk_sink *sink;
    const struct pk_instr_profile *profile;
    const struct pk_instr_listing *asked;
    bool is_ir;
    struct pk_map by_md5;
    struct pk_summary summary;
    const uint32_t *shares;
    size_t nshares, hot_index;
    uint64_t nshown, nbelow_cutoff;
    PK_VEC(struct pk_keyed) peaks;                       /* ~largest count, and the name */
    PK_VEC(struct pk_keyed) site_sizes[PK_NVALUE_KINDS]; /* the key is a site's number of values */
    bool out_of_memory;
};

static void put_name(struct pk_sink *sink, const char *before, const struct pk_name *name,
                     const char *after)
{
    pk_put_string(sink, before);
    pk_put(sink, name->text, name->length);
    pk_put_string(sink, after);
}

static void list_site(struct lister *l, const struct pk_site *site, size_t index, unsigned kind)
{
    l->out_of_memory |= !PK_VEC_PUSH(&l->site_sizes[kind], (struct pk_keyed){.key = site->count});
    uint64_t sum = 0;
    for (size_t i = 0; i < site->count; i++)
        sum = pk_saturating_sum(sum, site->values[i].count);
    for (size_t i = 0; i < site->count; i++) {
        struct pk_value value = site->values[i];
        pk_putf(l->sink, "\t[ %2zu, ", index);
        if (kind == PK_MEMOP_SIZES)
            pk_putf(l->sink, "%4" PRIu64, value.value);
        else
            pk_put_name_of(l->sink, &l->by_md5, value.value, "");
        pk_putf(l->sink, ", %10" PRId64 " ] (%.2f%%)\n", (int64_t)value.count,
                (double)value.count * 100.0 / (double)PK_MAX(sum, 1));
    }
}

static bool lists_kind(const struct lister *l, const struct pk_record *record,
                       const struct kind_words *words)
{
    return l->asked->values[words->kind] &&
           (words->even_without_sites || record->nsites[words->kind]);
}

static void list_details(struct lister *l, const struct pk_record *record)
{
    struct pk_sink *sink = l->sink;
    if (!l->is_ir)
        pk_putf(sink, "    Function count: %" PRIu64 "\n", record->counts[0]);
    for (const struct kind_words *words = kinds; words < kinds + PK_NVALUE_KINDS; words++)
        if (lists_kind(l, record, words))
            pk_putf(sink, "    %s: %" PRIu32 "\n", words->site_count, record->nsites[words->kind]);
    if (l->asked->counts) {
        pk_put_string(sink, "    Block counts: [");
        for (size_t i = !l->is_ir; i < record->ncounts; i++) {
            pk_put_decimal(sink, record->counts[i]);
            pk_put_string(sink, i + 1 < record->ncounts ? ", " : "");
        }
        pk_put_string(sink, "]\n");
    }
    for (const struct kind_words *words = kinds; words < kinds + PK_NVALUE_KINDS; words++) {
        if (!lists_kind(l, record, words))
            continue;
        pk_putf(sink, "    %s:\n", words->results);
        for (size_t i = 0; i < record->nsites[words->kind]; i++)
            list_site(l, &pk_record_sites(record, words->kind)[i], i, words->kind);
    }
}

static void list_function(struct lister *l, const struct pk_record *record)
{
    put_name(l->sink, l->nshown++ ? "  " : "Counters:\n  ", record->name, ":\n");
    pk_putf(l->sink, "    Hash: 0x%016" PRIx64 "\n    Counters: %" PRIu32, record->hash,
            record->ncounts);
    if (pk_record_is_pseudo(record)) {
        pk_put_string(l->sink, record->counts[0] == PK_PSEUDO_HOT ? "    <PseudoHot>\n"
                                                                  : "    <PseudoWarm>\n");
        return;
    }
    pk_put_byte(l->sink, '\n');
    list_details(l, record);
}

/* Applies --value-cutoff to a function with real counts. Returns whether it may still be listed. */
static bool passes_cutoff(struct lister *l, const struct pk_record *record, uint64_t max)
{
    if (max >= l->asked->value_cutoff)
        return !l->asked->names_below_cutoff;
    l->nbelow_cutoff++;
    if (l->asked->names_below_cutoff) {
        uint64_t sum = pk_record_sum(record);
        put_name(l->sink, "  ", record->name, "");
        pk_putf(l->sink, ": (Max = %" PRIu64 " Sum = %" PRIu64 ")\n", max, sum);
    }
    return false;
}

static void visit_record(struct lister *l, const struct pk_record *record)
{
    const struct pk_instr_listing *asked = l->asked;
    if (l->is_ir && !!(record->hash & PK_HASH_CONTEXT_SENSITIVE) != asked->context_sensitive)
        return;
    bool is_chosen = asked->all_functions ||
                     (asked->name_part && memmem(record->name->text, record->name->length,
                                                 asked->name_part, strlen(asked->name_part)));
    if (is_chosen && asked->as_text) {
        pk_text_list_record(l->sink, record, &l->by_md5);
        return;
    }
    pk_instr_summarize(&l->summary, record);
    uint64_t max = 0;
    for (size_t i = 0; i < record->ncounts; i++)
        max = PK_MAX(max, record->counts[i]);
    if (asked->covered_names) {
        if (max)
            put_name(l->sink, "", record->name, "\n");
        return;
    }
    if (!pk_record_is_pseudo(record)) {
        if (!passes_cutoff(l, record, max))
            return;
        l->out_of_memory |=
            !PK_VEC_PUSH(&l->peaks, (struct pk_keyed){.key = ~max, .pointer = record->name});
    }
    if (is_chosen)
        list_function(l, record);
}

static void list_peaks(struct lister *l)
{
    pk_putf(l->sink, "Top %" PRIu32 " functions with the largest internal block counts: \n",
            l->asked->top_count);
    for (size_t i = 0; i < PK_MIN(l->peaks.count, l->asked->top_count); i++) {
        put_name(l->sink, "  ", l->peaks.items[i].pointer, ", max count = ");
        pk_putf(l->sink, "%" PRIu64 "\n", ~l->peaks.items[i].key);
    }
}

static void list_hot_functions(const struct lister *l, uint64_t threshold)
{
    pk_putf(l->sink, "# Hot count threshold: %" PRIu64 "\n", threshold);
    for (size_t i = 0; i < l->peaks.count && ~l->peaks.items[i].key >= threshold; i++)
        put_name(l->sink, "", l->peaks.items[i].pointer, "\n");
}

static void list_site_statistics(struct lister *l, const struct kind_words *words)
{
    struct pk_keyed *sizes = l->site_sizes[words->kind].items;
    size_t nsites = l->site_sizes[words->kind].count;
    l->out_of_memory |= !pk_sort_keyed(sizes, nsites);
    size_t nempty = 0;
    uint64_t nvalues = 0;
    for (size_t i = 0; i < nsites; i++) {
        nempty += !sizes[i].key;
        nvalues += sizes[i].key;
    }
    pk_putf(l->sink,
            "Statistics for %s profile:\n"
            "  Total number of sites: %zu\n"
            "  Total number of sites with values: %zu\n"
            "  Total number of profiled values: %" PRIu64 "\n"
            "  Value sites histogram:\n\tNumTargets, SiteCount\n",
            words->statistics, nsites, nsites - nempty, nvalues);
    for (size_t start = nempty, end = start; start < nsites; start = end) {
        while (end < nsites && sizes[end].key == sizes[start].key)
            end++;
        pk_putf(l->sink, "\t%" PRIu64 ", %zu\n", sizes[start].key, end - start);
    }
}

static void list_binary_ids(struct pk_sink *sink, const struct pk_instr_profile *profile)
{
    const pk_name_list *ids = &profile->extras.binary_ids;
    if (ids->count || profile->origin.encoding == PK_ENCODING_INDEXED)
        pk_put_string(sink, "Binary IDs: \n");
    for (size_t i = 0; i < ids->count; i++) {
        for (size_t j = 0; j < ids->items[i]->length; j++)
            pk_putf(sink, "%02x", (uint8_t)ids->items[i]->text[j]);
        pk_put_byte(sink, '\n');
    }
}

static void list_traces(const struct lister *l)
{
    const struct pk_traces *traces = &l->profile->extras.traces;
    pk_putf(l->sink, "Temporal Profile Traces (samples=%zu seen=%" PRIu64 "):\n",
            traces->list.count, traces->nseen);
    for (size_t i = 0; i < traces->list.count; i++) {
        const struct pk_trace *trace = &traces->list.items[i];
        pk_putf(l->sink, "  Temporal Profile Trace %zu (weight=%" PRIu64 " count=%zu):\n", i,
                trace->weight, trace->md5s.count);
        for (size_t j = 0; j < trace->md5s.count; j++) {
            pk_put_string(l->sink, "    ");
            pk_put_name_of(l->sink, &l->by_md5, trace->md5s.items[j], "");
            pk_put_byte(l->sink, '\n');
        }
    }
}

static void list_overview(struct lister *l)
{
    const struct pk_instr_listing *asked = l->asked;
    struct pk_cutoff *cutoffs = calloc(l->nshares, sizeof *cutoffs);
    bool lists_peaks = asked->top_count || asked->hot_functions;
    bool needs_cutoffs = asked->detailed_summary || asked->hot_functions;
    if (!cutoffs ||
        (needs_cutoffs && !pk_summary_cutoffs(&l->summary, l->shares, l->nshares, cutoffs)) ||
        (lists_peaks && !pk_sort_keyed(l->peaks.items, l->peaks.count))) {
        l->out_of_memory = true;
        free(cutoffs);
        return;
    }
    unsigned flags = l->profile->origin.flags;
    if (l->is_ir)
        pk_putf(l->sink,
                "Instrumentation level: IR  entry_first = %d  instrument_loop_entries = %d\n",
                !!(flags & PK_FLAG_ENTRY_FIRST), !!(flags & PK_FLAG_LOOP_ENTRIES));
    else
        pk_put_string(l->sink, "Instrumentation level: Front-end\n");
    if (asked->all_functions || asked->name_part)
        pk_putf(l->sink, "Functions shown: %" PRIu64 "\n", l->nshown);
    pk_list_totals(l->sink, &l->summary.totals);
    if (asked->value_cutoff)
        pk_putf(l->sink,
                "Number of functions with maximum count (< %" PRIu64 "): %" PRIu64 "\n"
                "Number of functions with maximum count (>= %" PRIu64 "): %" PRIu64 "\n",
                asked->value_cutoff, l->nbelow_cutoff, asked->value_cutoff,
                l->summary.totals.nfunctions - l->nbelow_cutoff);
    if (asked->top_count)
        list_peaks(l);
    if (asked->hot_functions)
        list_hot_functions(l,
                           asked->hot_count ? *asked->hot_count : cutoffs[l->hot_index].min_count);
    for (const struct kind_words *words = kinds; words < kinds + PK_NVALUE_KINDS; words++)
        if (l->nshown && asked->values[words->kind])
            list_site_statistics(l, words);
    if (asked->detailed_summary)
        pk_list_cutoffs(l->sink, &l->summary.totals, cutoffs, l->nshares);
    free(cutoffs);
    if (asked->binary_ids)
        list_binary_ids(l->sink, l->profile);
    if (asked->version)
        pk_putf(l->sink, "Profile version: %" PRIu64 "\n", l->profile->shown_version);
    if (asked->traces)
        list_traces(l);
}

struct pk_error *pk_list_instr(struct pk_sink *sink, const struct pk_instr_profile *profile,
                               const struct pk_instr_listing *listing)
{
    struct lister l = {.sink = sink,
                       .profile = profile,
                       .asked = listing,
                       .is_ir = profile->origin.flags & PK_FLAG_IR,
                       .shares = listing->cutoffs ? listing->cutoffs : pk_default_cutoffs,
                       .nshares = listing->cutoffs ? listing->ncutoffs : PK_DEFAULT_NCUTOFFS};
    bool has_overview = !listing->as_text && !listing->covered_names;
    struct pk_error *err =
        has_overview && listing->hot_functions
            ? pk_find_cutoff(l.shares, l.nshares, listing->hot_share, true, &l.hot_index)
            : NULL;
    if (err)
        return err;
    l.out_of_memory = !pk_instr_index_names(profile, &l.by_md5);
    if (listing->as_text && l.is_ir)
        pk_put_string(sink, ":ir\n");
    if (!listing->as_text && listing->names_below_cutoff)
        pk_putf(sink, "The list of functions with the maximum counter less than %" PRIu64 ":\n",
                listing->value_cutoff);
    for (size_t i = 0; i < profile->records.count; i++)
        visit_record(&l, &profile->records.items[i]);
    if (has_overview)
        list_overview(&l);

    pk_map_free(&l.by_md5);
    pk_summary_free(&l.summary);
    free(l.peaks.items);
    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++)
        free(l.site_sizes[kind].items);
    return l.out_of_memory ? pk_error_nomem() : NULL;
}
