/* markdown.c - a summary that is short enough for a comment on a pull request. */
#include "view/coverage/answers.h"

enum { MAX_NROWS = 50, MAX_NRANGES = 20 };

/* As code, so that it mentions nobody. No escape works within backticks, so some need HTML. */
static void put_path(struct pk_sink *sink, const struct pk_cov_style *style, const char *path)
{
    struct pk_sink visible = PK_MEMORY_SINK;
    pk_put_visibly(&visible, pk_shown_path(style, pk_text_of(path)));
    pk_put_byte(&visible, '\0');
    const char *text = visible.errnum ? "" : (const char *)visible.buffer;
    if (strpbrk(text, "`|<")) {
        pk_put_string(sink, "<code>");
        for (; *text; text++)
            pk_putf(sink, strchr("`|<>&\\*_[]~$", *text) ? "&#%d;" : "%c", *text);
        pk_put_string(sink, "</code>");
    } else {
        pk_putf(sink, "`%s`", text);
    }
    sink->errnum = sink->errnum ? sink->errnum : visible.errnum;
    pk_sink_free(&visible);
}

static void put_rest(struct pk_sink *sink, size_t count)
{
    if (count > MAX_NROWS)
        pk_putf(sink, "\nAnd %zu more files.\n", count - MAX_NROWS);
}

static void put_cells(struct pk_sink *sink, const struct pk_cov_style *style,
                      const struct pk_cov_summary *total, const struct pk_cov_summary *summary)
{
    for (size_t i = 0; i < PK_NMEASURES; i++) {
        struct pk_cov_tally tally = summary->of[pk_shown_measures[i]];
        if (!pk_has_column(style, total, pk_shown_measures[i]))
            continue;
        pk_putf(sink, " | %s", pk_as_coverage(tally).text);
        if (tally.total)
            pk_putf(sink, " (%" PRIu64 "/%" PRIu64 ")", tally.covered, tally.total);
    }
    pk_put_string(sink, " | ");
}

static int compare_missed(const void *first, const void *second)
{
    const struct pk_cov_row *a = first;
    const struct pk_cov_row *b = second;
    int order = PK_COMPARE(pk_tally_missed(b->summary.of[PK_LINES]),
                           pk_tally_missed(a->summary.of[PK_LINES]));
    return order ? order : PK_COMPARE(a->index, b->index);
}

static void put_table(struct pk_sink *sink, const struct pk_cov_style *style,
                      struct pk_cov_overview *overview)
{
    struct pk_cov_table *table = &overview->table;
    qsort(table->rows, table->nrows, sizeof *table->rows, compare_missed);
    pk_put_string(sink, "\n| File");
    for (size_t i = 0; i < PK_NMEASURES; i++)
        if (pk_has_column(style, &table->total, pk_shown_measures[i]))
            pk_putf(sink, " | %s", pk_measure_titles[pk_shown_measures[i]]);
    pk_put_string(sink, " | Uncovered lines |\n|---|");
    for (size_t i = 0; i < PK_NMEASURES; i++)
        pk_put_string(sink,
                      pk_has_column(style, &table->total, pk_shown_measures[i]) ? "--:|" : "");
    pk_put_string(sink, "---|\n");
    for (size_t i = 0; i < PK_MIN(table->nrows, MAX_NROWS); i++) {
        pk_put_string(sink, "| ");
        put_path(sink, style, table->rows[i].path.data);
        put_cells(sink, style, &table->total, &table->rows[i].summary);
        pk_put_line_ranges(sink, &overview->missed[table->rows[i].index], MAX_NRANGES);
        pk_put_string(sink, " |\n");
    }
    pk_put_string(sink, "| **Total**");
    put_cells(sink, style, &table->total, &table->total);
    pk_put_string(sink, " |\n");
    put_rest(sink, table->nrows);
}

static void put_direction(struct pk_sink *sink, const struct pk_cov_style *style,
                          const struct pk_cov_changes *changes, size_t way)
{
    pk_put_string(sink, way == PK_LOST ? "\n### Lost: " : "\n### Gained: ");
    pk_put_amount(sink, changes, way);
    pk_put_byte(sink, '\n');
    size_t count = 0;
    for (size_t i = 0; i < changes->files.count; i++) {
        const struct pk_file_changes *file = &changes->files.items[i];
        if ((!file->lines[way].count && !file->sides[way].count) || ++count > MAX_NROWS)
            continue;
        pk_put_string(sink, count > 1 ? "| " : "\n| File | Lines | Branches |\n|---|---|---|\n| ");
        put_path(sink, style, file->file->path.data);
        pk_put_string(sink, " | ");
        pk_put_line_ranges(sink, &file->lines[way], MAX_NRANGES);
        pk_put_string(sink, " | ");
        pk_put_sides(sink, file, way, MAX_NRANGES / 2);
        pk_put_string(sink, " |\n");
    }
    put_rest(sink, count);
}

static void put_item(struct pk_sink *sink, const struct pk_cov_style *style, const char *heading,
                     size_t index, const char *path)
{
    if (index >= MAX_NROWS)
        return;
    pk_putf(sink, index ? "%.0s- " : "\n%s:\n\n- ", heading);
    put_path(sink, style, path);
    pk_put_byte(sink, '\n');
}

static void put_changes(struct pk_sink *sink, const struct pk_cov_style *style,
                        const struct pk_cov_changes *changes)
{
    put_direction(sink, style, changes, PK_LOST);
    put_direction(sink, style, changes, PK_GAINED);
    if (changes->nunpaired)
        pk_putf(sink, "\n" PK_SAY_UNPAIRED "\n", changes->nunpaired);
    size_t count = 0;
    for (size_t i = 0; i < changes->files.count; i++)
        if (changes->files.items[i].is_out_of_step)
            put_item(sink, style, PK_SAY_OUT_OF_STEP, count++,
                     changes->files.items[i].file->path.data);
    put_rest(sink, count);
    for (size_t i = 0; i < changes->dropped.count; i++)
        put_item(sink, style, PK_SAY_DROPPED, i, changes->dropped.items[i]);
    put_rest(sink, changes->dropped.count);
}

void pk_put_markdown(struct pk_sink *sink, const struct pk_cov_style *style,
                     struct pk_cov_overview *overview, bool is_of_patch,
                     const struct pk_cov_changes *changes)
{
    struct pk_cov_tally lines = overview->table.total.of[PK_LINES];
    pk_put_string(sink, is_of_patch ? "### Coverage of the patch: " : "### Coverage: ");
    if (lines.total) {
        pk_putf(sink, "%s (%" PRIu64 " of %" PRIu64 " lines)\n", pk_as_coverage(lines).text,
                lines.covered, lines.total);
        put_table(sink, style, overview);
    } else {
        pk_put_string(sink, "no lines with code\n");
    }
    if (changes)
        put_changes(sink, style, changes);
}
