#include "analysis/sample_overlap.h"
#include "sample/contexts.h"
#include "view/overlap_report.h"

struct report {
    const struct pk_overlap_selection *selection;
    struct pk_functions *functions;
    struct pk_sink name;
    PK_VEC(struct pk_function_overlap) rows;
    bool out_of_memory;
};

static bool has_name_part(struct report *report, const struct pk_node *context)
{
    const char *part = report->selection->name_part;
    if (!part)
        return false;
    report->name.used = 0;
    pk_put_context(&report->name, report->functions, context);
    return report->name.used && memmem(report->name.buffer, report->name.used, part, strlen(part));
}

static void consider(void *context, const struct pk_function_overlap *function)
{
    struct report *report = context;
    const struct pk_overlap_selection *selection = report->selection;
    if (!function->contexts[1])
        return;
    bool is_picked =
        function->max_counts[1] >= selection->min_count ||
        (function->contexts[0] &&
         (function->similarity < pk_share(selection->similarity_cutoff, PK_CUTOFF_SCALE) ||
          has_name_part(report, function->contexts[0])));
    if (is_picked && !PK_VEC_PUSH(&report->rows, *function))
        report->out_of_memory = true;
}

static void put_members(struct pk_sink *sink, const char *heading, const char *members,
                        const struct pk_sharing *sharing)
{
    pk_putf(sink, "  %s overlap: %.3f%%\n", heading,
            pk_share(sharing->common, sharing->either) * 100);
    pk_putf(sink, "    overlap %s: %" PRIu64 "\n", members, sharing->common);
    pk_putf(sink, "    %s unique in base profile: %" PRIu64 "\n", members, sharing->unique[0]);
    pk_putf(sink, "    %s unique in test profile: %" PRIu64 "\n", members, sharing->unique[1]);
}

static void put_program(struct pk_sink *sink, const struct pk_sample_overlap *overlap)
{
    static const char *const sides[] = {"base", "test"};
    pk_putf(sink, "  Whole program profile similarity: %.3f%%\n", overlap->similarity * 100);
    pk_putf(sink, "  Whole program sample overlap: %.3f%%\n",
            pk_share(overlap->samples.common, overlap->samples.either) * 100);
    for (size_t side = 0; side < 2; side++)
        pk_putf(sink, "    percentage of samples unique in %s profile: %.3f%%\n", sides[side],
                pk_share(overlap->samples.unique[side], overlap->sums[side]) * 100);
    for (size_t side = 0; side < 2; side++)
        pk_putf(sink, "    total samples in %s profile: %" PRIu64 "\n", sides[side],
                overlap->sums[side]);
    put_members(sink, "Function", "functions", &overlap->functions);
    put_members(sink, "Hot-function", "hot functions", &overlap->hot_functions);
    put_members(sink, "Hot-block", "hot blocks", &overlap->hot_blocks);
}

static const struct column {
    const char *heading;
    size_t end;
} columns[] = {
    {"Base weight", 15}, {"Test weight", 30}, {"Similarity", 43},   {"Overlap", 53},
    {"Base unique", 67}, {"Test unique", 81}, {"Base samples", 96}, {"Test samples", 111},
};

static void put_row(struct pk_sink *sink, struct pk_functions *functions,
                    const struct pk_function_overlap *row, const struct pk_sample_overlap *whole)
{
    const double shares[] = {
        pk_share(row->sums[0], whole->sums[0]),
        pk_share(row->sums[1], whole->sums[1]),
        row->similarity,
        pk_share(row->samples.common, row->samples.either),
        pk_share(row->samples.unique[0], row->sums[0]),
        pk_share(row->samples.unique[1], row->sums[1]),
    };
    uint64_t row_start = pk_sink_offset(sink);
    for (size_t i = 0; i < PK_COUNT_OF(columns); i++) {
        if (i < PK_COUNT_OF(shares))
            pk_putf(sink, "%.2f%%", shares[i] * 100);
        else
            pk_put_decimal(sink, row->sums[i - PK_COUNT_OF(shares)]);
        pk_pad_to(sink, row_start, columns[i].end);
    }
    pk_put_context(sink, functions, row->contexts[1]);
    pk_put_byte(sink, '\n');
}

static int compare_rows(const void *left, const void *right)
{
    const struct pk_function_overlap *a = left;
    const struct pk_function_overlap *b = right;
    if (a->sums[0] != b->sums[0])
        return PK_COMPARE(b->sums[0], a->sums[0]);
    if (a->sums[1] != b->sums[1])
        return PK_COMPARE(b->sums[1], a->sums[1]);
    const struct pk_node *x = a->contexts[1];
    const struct pk_node *y = b->contexts[1];
    for (; x && y && x->function == y->function && x->location == y->location; y = y->caller)
        x = x->caller;
    if (!x || !y)
        return PK_COMPARE(!y, !x);
    return x->function != y->function ? PK_COMPARE(x->function, y->function)
                                      : PK_COMPARE(x->location, y->location);
}

static void put_table(struct pk_sink *sink, struct report *report,
                      const struct pk_sample_overlap *whole)
{
    if (!report->rows.count)
        return;
    qsort(report->rows.items, report->rows.count, sizeof *report->rows.items, compare_rows);
    pk_put_string(sink, "Function-level details:\n");
    uint64_t row_start = pk_sink_offset(sink);
    for (size_t i = 0; i < PK_COUNT_OF(columns); i++) {
        pk_put_string(sink, columns[i].heading);
        pk_pad_to(sink, row_start, columns[i].end);
    }
    pk_put_string(sink, "Function name\n");
    for (size_t i = 0; i < report->rows.count; i++)
        put_row(sink, report->functions, &report->rows.items[i], whole);
}

struct pk_error *pk_report_sample_overlap(struct pk_sink *sink, const struct pk_pair *pair,
                                          const struct pk_overlap_selection *selection,
                                          const struct pk_summary_settings *settings)
{
    struct report report = {selection, pair->samples[0]->functions, PK_MEMORY_SINK};
    struct pk_sample_overlap_options options = {.on_function = consider, .context = &report};
    for (size_t side = 0; side < 2; side++) {
        struct pk_error *err =
            pk_hot_threshold(pair->samples[side], settings, &options.hot_counts[side]);
        if (err)
            return err;
    }
    struct pk_sample_overlap overlap =
        pk_sample_overlap(pair->samples[0], pair->samples[1], &options);
    bool ok = !report.out_of_memory && !report.name.errnum;
    for (size_t side = 0; side < 2; side++)
        if (!overlap.sums[side])
            pk_putf(sink, "Sum of sample counts for profile %s is 0.\n", pair->paths[side]);
    if (ok && overlap.sums[0] && overlap.sums[1]) {
        pk_put_overlap_heading(sink, pair);
        put_program(sink, &overlap);
        put_table(sink, &report, &overlap);
    }
    pk_sink_free(&report.name);
    free(report.rows.items);
    return ok ? NULL : pk_error_nomem();
}
