#include "view/coverage/answers.h"

#include "view/text/json.h"

enum { MIN_NAME_WIDTH = 20, GAP = 2, PERCENT_WIDTH = 7 };

struct column {
    enum pk_cov_measure measure;
    bool has_counts; /* of what is missed, in the place of a percentage */
    size_t width;
};

struct layout {
    const struct pk_terminal *terminal;
    const struct pk_cov_style *style;
    struct column columns[2 * PK_NMEASURES];
    size_t ncolumns, name_width;
};

static const char *title_of(const struct column *column)
{
    return column->has_counts ? "Missed" : pk_measure_titles[column->measure];
}

static size_t width_of_table(const struct layout *layout)
{
    size_t width = layout->name_width;
    for (size_t i = 0; i < layout->ncolumns; i++)
        width += GAP + layout->columns[i].width;
    return width;
}

/* Each measure gets its percentage, and then, while there is room, how many it misses. */
static void lay_out(struct layout *layout, const struct pk_cov_table *table)
{
    size_t longest = strlen("TOTAL");
    for (size_t i = 0; i < table->nrows; i++) {
        size_t width = pk_visible_width(pk_text_from(table->rows[i].path, table->folder.length));
        longest = PK_MAX(longest, width);
    }
    size_t room = layout->terminal->width;
    for (size_t i = 0; i < 2 * (size_t)PK_NMEASURES; i++) {
        struct column column = {.measure = pk_shown_measures[i / 2], .has_counts = i % 2};
        size_t ndigits =
            strlen(pk_with_commas(pk_tally_missed(table->total.of[column.measure])).text);
        column.width =
            PK_MAX(strlen(title_of(&column)), column.has_counts ? ndigits : PERCENT_WIDTH);
        if (column.measure == PK_LINES ||
            pk_has_column(layout->style, &table->total, column.measure))
            layout->columns[layout->ncolumns++] = column;
    }
    layout->name_width = longest;
    for (size_t i = layout->ncolumns; i-- > 2 && width_of_table(layout) > room;)
        if (layout->columns[i].has_counts)
            memmove(&layout->columns[i], &layout->columns[i + 1],
                    (--layout->ncolumns - i) * sizeof *layout->columns);
    layout->name_width = PK_MIN(longest, MIN_NAME_WIDTH);
    while (layout->ncolumns > 1 && width_of_table(layout) > room)
        layout->ncolumns--;
    layout->name_width = 0;
    layout->name_width = PK_MIN(longest, room - width_of_table(layout));
}

static void put_name(const struct layout *layout, struct pk_text name)
{
    struct pk_sink fitted = PK_MEMORY_SINK;
    struct pk_terminal aside = *layout->terminal;
    aside.sink = &fitted;
    pk_put_fitted(&aside, name, layout->name_width);
    struct pk_sink *sink = layout->terminal->sink;
    size_t width = pk_visible_width((struct pk_text){(const char *)fitted.buffer, fitted.used});
    pk_put(sink, fitted.buffer, fitted.used);
    pk_put_spaces(sink, layout->name_width - PK_MIN(width, layout->name_width));
    sink->errnum = sink->errnum ? sink->errnum : fitted.errnum;
    pk_sink_free(&fitted);
}

/* summary is NULL for the heading. */
static void put_row(const struct layout *layout, struct pk_text name,
                    const struct pk_cov_summary *summary)
{
    struct pk_sink *sink = layout->terminal->sink;
    put_name(layout, name);
    for (const struct column *column = layout->columns; column < layout->columns + layout->ncolumns;
         column++) {
        struct pk_cov_tally tally =
            summary ? summary->of[column->measure] : (struct pk_cov_tally){0};
        const struct pk_figure figure =
            column->has_counts ? pk_with_commas(pk_tally_missed(tally)) : pk_as_coverage(tally);
        enum pk_colour colour =
            tally.total && !column->has_counts ? pk_colour_of(tally) : PK_NO_COLOUR;
        pk_start_colour(sink, layout->style, colour);
        pk_putf(sink, "%*s", (int)(GAP + column->width), summary ? figure.text : title_of(column));
        pk_end_colour(sink, layout->style, colour);
    }
    pk_put_byte(sink, '\n');
}

static void put_divider(const struct layout *layout)
{
    for (size_t left = width_of_table(layout); left; left--)
        pk_put_byte(layout->terminal->sink, '-');
    pk_put_byte(layout->terminal->sink, '\n');
}

void pk_put_fitted_table(const struct pk_terminal *terminal, const struct pk_cov_style *style,
                         const struct pk_cov_table *table, const char *title)
{
    struct layout layout = {.terminal = terminal, .style = style};
    lay_out(&layout, table);
    put_row(&layout, pk_text_of(title), NULL);
    put_divider(&layout);
    for (size_t i = 0; i < table->nrows; i++)
        put_row(&layout, pk_text_from(table->rows[i].path, table->folder.length),
                &table->rows[i].summary);
    put_divider(&layout);
    put_row(&layout, pk_text_of("TOTAL"), &table->total);
}

/* Writes and empties a paragraph. */
static void end_paragraph(const struct pk_terminal *terminal, struct pk_sink *text)
{
    pk_put_wrapped(terminal, (struct pk_text){(const char *)text->buffer, text->used});
    terminal->sink->errnum = terminal->sink->errnum ? terminal->sink->errnum : text->errnum;
    text->used = 0;
}

static void start_item(struct pk_sink *text, const struct pk_cov_style *style, const char *path,
                       const char *after)
{
    const struct pk_text shown = pk_shown_path(style, pk_text_of(path));
    pk_put(text, shown.data, shown.length);
    pk_put_string(text, after);
}

void pk_put_missed_lines(const struct pk_terminal *terminal, const struct pk_cov_style *style,
                         const struct pk_cov_overview *overview)
{
    struct pk_sink text = PK_MEMORY_SINK;
    if (pk_tally_missed(overview->table.total.of[PK_LINES]))
        pk_put_string(terminal->sink, "\nUncovered lines:\n");
    for (size_t i = 0; i < overview->table.nrows; i++) {
        if (!overview->missed[i].count)
            continue;
        start_item(&text, style, overview->table.rows[i].path.data, ": ");
        pk_put_line_ranges(&text, &overview->missed[i], SIZE_MAX);
        end_paragraph(terminal, &text);
    }
    pk_sink_free(&text);
}

void pk_put_amount(struct pk_sink *sink, const struct pk_cov_changes *changes, size_t way)
{
    pk_putf(sink, "%" PRIu64 " line%s and %" PRIu64 " branch%s", changes->nlines[way],
            changes->nlines[way] == 1 ? "" : "s", changes->nsides[way],
            changes->nsides[way] == 1 ? "" : "es");
}

/* The branches of a macro all stand where it is used. */
void pk_put_sides(struct pk_sink *sink, const struct pk_file_changes *file, size_t way, size_t max)
{
    const struct pk_changed_side *sides = file->sides[way].items;
    size_t first = 0;
    for (size_t end = 0; first < file->sides[way].count && max; first = end, max--) {
        size_t counts[PK_NSIDES] = {0};
        for (; end < file->sides[way].count && sides[end].start == sides[first].start; end++)
            counts[sides[end].side]++;
        pk_putf(sink, "%s%" PRIu32 ":%" PRIu32, first ? ", " : "", pk_line_at(sides[first].start),
                pk_column_at(sides[first].start));
        for (size_t side = 0; side < PK_NSIDES; side++) {
            if (counts[side])
                pk_put_string(sink, side == PK_IF_TRUE ? " true" : " false");
            if (counts[side] > 1)
                pk_putf(sink, " x%zu", counts[side]);
        }
    }
    if (first < file->sides[way].count)
        pk_put_string(sink, ", ...");
}

static void put_direction(const struct pk_terminal *terminal, const struct pk_cov_style *style,
                          const struct pk_cov_changes *changes, size_t way, struct pk_sink *text)
{
    pk_put_string(text, way == PK_LOST ? "Lost: " : "Gained: ");
    pk_put_amount(text, changes, way);
    end_paragraph(terminal, text);
    for (size_t i = 0; i < changes->files.count; i++) {
        const struct pk_file_changes *file = &changes->files.items[i];
        if (file->lines[way].count) {
            start_item(text, style, file->file->path.data, ": lines ");
            pk_put_line_ranges(text, &file->lines[way], SIZE_MAX);
            end_paragraph(terminal, text);
        }
        if (file->sides[way].count) {
            start_item(text, style, file->file->path.data, ": branches ");
            pk_put_sides(text, file, way, SIZE_MAX);
            end_paragraph(terminal, text);
        }
    }
}

static void put_path_under(const struct pk_terminal *terminal, const struct pk_cov_style *style,
                           const char **heading, const char *path, struct pk_sink *text)
{
    if (*heading) {
        pk_put_byte(terminal->sink, '\n');
        pk_put_wrapped(terminal, pk_text_of(*heading));
    }
    *heading = NULL;
    start_item(text, style, path, "");
    end_paragraph(terminal, text);
}

void pk_put_changes(const struct pk_terminal *terminal, const struct pk_cov_style *style,
                    const struct pk_cov_changes *changes)
{
    struct pk_sink text = PK_MEMORY_SINK;
    put_direction(terminal, style, changes, PK_LOST, &text);
    pk_put_byte(terminal->sink, '\n');
    put_direction(terminal, style, changes, PK_GAINED, &text);
    const char *heading = PK_SAY_OUT_OF_STEP "; the diff from the base would tell:";
    if (changes->nunpaired) {
        pk_put_byte(terminal->sink, '\n');
        pk_putf(&text, PK_SAY_UNPAIRED, changes->nunpaired);
        end_paragraph(terminal, &text);
    }
    for (size_t i = 0; i < changes->files.count; i++)
        if (changes->files.items[i].is_out_of_step)
            put_path_under(terminal, style, &heading, changes->files.items[i].file->path.data,
                           &text);
    heading = PK_SAY_DROPPED ":";
    for (size_t i = 0; i < changes->dropped.count; i++)
        put_path_under(terminal, style, &heading, changes->dropped.items[i], &text);
    pk_sink_free(&text);
}

static void put_direction_as_json(struct pk_sink *sink, const struct pk_file_changes *file,
                                  size_t way)
{
    pk_put_string(sink,
                  way == PK_LOST ? ",\"lost\":{\"branches\":[" : ",\"gained\":{\"branches\":[");
    for (size_t i = 0; i < file->sides[way].count; i++) {
        const struct pk_changed_side *side = &file->sides[way].items[i];
        pk_putf(sink, "%s[%" PRIu32 ",%" PRIu32 ",%s]", i ? "," : "", pk_line_at(side->start),
                pk_column_at(side->start), side->side == PK_IF_TRUE ? "true" : "false");
    }
    pk_put_string(sink, "],\"lines\":[");
    for (size_t i = 0; i < file->lines[way].count; i++)
        pk_putf(sink, "%s[%" PRIu32 ",%" PRIu32 "]", i ? "," : "", file->lines[way].items[i].first,
                file->lines[way].items[i].last);
    pk_put_string(sink, "]}");
}

void pk_put_changes_as_json(struct pk_sink *sink, const struct pk_cov_changes *changes)
{
    pk_put_string(sink, "\"changes\":{\"dropped\":[");
    for (size_t i = 0; i < changes->dropped.count; i++) {
        pk_put_string(sink, i ? "," : "");
        pk_put_quoted(sink, pk_text_of(changes->dropped.items[i]));
    }
    pk_put_string(sink, "],\"files\":[");
    for (size_t i = 0; i < changes->files.count; i++) {
        const struct pk_file_changes *file = &changes->files.items[i];
        pk_putf(sink, "%s{\"compared\":%s,\"filename\":", i ? "," : "",
                file->is_out_of_step ? "false" : "true");
        pk_put_quoted(sink, file->file->path);
        put_direction_as_json(sink, file, PK_GAINED);
        put_direction_as_json(sink, file, PK_LOST);
        pk_put_byte(sink, '}');
    }
    pk_putf(sink, "],\"unpaired\":%" PRIu64 "},", changes->nunpaired);
}
