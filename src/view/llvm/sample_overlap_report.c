#include "sample/contexts.h"
#include "view/llvm/overlap_report.h"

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

static void put_table(struct pk_sink *sink, struct pk_functions *functions,
                      const struct pk_selected_overlap *overlap)
{
    pk_put_string(sink, "Function-level details:\n");
    uint64_t row_start = pk_sink_offset(sink);
    for (size_t i = 0; i < PK_COUNT_OF(columns); i++) {
        pk_put_string(sink, columns[i].heading);
        pk_pad_to(sink, row_start, columns[i].end);
    }
    pk_put_string(sink, "Function name\n");
    for (size_t i = 0; i < overlap->rows.count; i++)
        put_row(sink, functions, &overlap->rows.items[i], &overlap->whole);
}

void pk_report_sample_overlap(struct pk_sink *sink, const struct pk_pair *pair,
                              const struct pk_selected_overlap *overlap)
{
    const uint64_t *sums = overlap->whole.sums;
    for (size_t side = 0; side < 2; side++)
        if (!sums[side])
            pk_put_path(sink, "Sum of sample counts for profile ", pair->paths[side], " is 0.\n");
    if (!sums[0] || !sums[1])
        return;
    pk_put_overlap_heading(sink, pair);
    put_program(sink, &overlap->whole);
    if (overlap->rows.count)
        put_table(sink, pair->sides[0]->samples->functions, overlap);
}
