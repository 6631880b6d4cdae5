#include "view/coverage/markup.h"
#include "view/coverage/answers.h"

void pk_put_escaped(struct pk_sink *sink, struct pk_text text)
{
    /* A browser would take a lone carriage return for a line break, and drop a NUL. */
    static const char *const entities[] = {"",       "&lt;",     "&gt;",    "&amp;",
                                           "&quot;", "&#x240d;", "&#x2400;"};
    static const uint8_t entity_of[256] = {['<'] = 1, ['>'] = 2,  ['&'] = 3,
                                           ['"'] = 4, ['\r'] = 5, ['\0'] = 6};
    size_t done = 0;
    for (size_t i = 0; i < text.length; i++) {
        uint8_t entity = entity_of[(uint8_t)text.data[i]];
        if (!entity)
            continue;
        pk_put(sink, text.data + done, i - done);
        pk_put_string(sink, entities[entity]);
        done = i + 1;
    }
    pk_put(sink, text.data + done, text.length - done);
}

void pk_put_url(struct pk_sink *sink, const char *path)
{
    for (size_t length; *path; path += PK_MAX(length, 1)) {
        length = strspn(path, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-");
        pk_put(sink, path, length);
        if (!length)
            pk_putf(sink, "%%%02X", (uint8_t)*path);
    }
}

static void put_url(struct pk_sink *sink, struct pk_page_place from, const char *path)
{
    pk_put_byte(sink, '"');
    for (size_t i = 0; i < from.depth; i++)
        pk_put_string(sink, "../");
    pk_put_url(sink, path);
    pk_put_byte(sink, '"');
}

static void put_tab(struct pk_sink *sink, struct pk_page_place place, const char *page,
                    const char *title)
{
    pk_put_string(sink, "<a href=");
    put_url(sink, place, page);
    pk_putf(sink, ">%s</a>", title);
}

static void put_tabs(struct pk_sink *sink, const struct pk_cov_style *style,
                     struct pk_page_place place)
{
    pk_put_string(sink, "<nav>");
    put_tab(sink, place, "index.html", "Index");
    if (style->has_patch_page)
        put_tab(sink, place, PK_PATCH_PAGE, "Patch");
    if (style->has_changes_page)
        put_tab(sink, place, PK_CHANGES_PAGE, "Changes");
    pk_put_string(sink, "</nav>");
}

static void put_assets(struct pk_sink *sink, struct pk_page_place place)
{
    if (place.is_alone) {
        pk_putf(sink, "<style>\n%s</style>\n<script>\n%s</script>\n",
                (const char *)pk_cov_assets_start, (const char *)pk_cov_assets_end);
        return;
    }
    pk_put_string(sink, "<link rel=\"stylesheet\" href=");
    put_url(sink, place, "style.css");
    pk_put_string(sink, ">\n<script src=");
    put_url(sink, place, "control.js");
    pk_put_string(sink, "></script>\n");
}

static void put_faintly(struct pk_sink *sink, const char *text)
{
    if (!text)
        return;
    pk_put_string(sink, "<span class=\"faint optional\">");
    pk_put_escaped(sink, pk_text_of(text));
    pk_put_string(sink, "</span>");
}

void pk_start_page(struct pk_sink *sink, const struct pk_cov_style *style, struct pk_text heading,
                   struct pk_page_place place)
{
    pk_put_string(sink, "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                        "<link rel=\"icon\" href=\"data:,\">\n<title>");
    pk_put_escaped(sink, heading);
    pk_put_string(sink, "</title>\n");
    put_assets(sink, place);
    pk_putf(sink, "</head>\n<body style=\"tab-size:%u\">\n<header>", style->tab_size);
    if (!place.is_alone)
        put_tabs(sink, style, place);
    pk_put_string(sink, "<h1 class=\"tail\"><bdi dir=\"ltr\">");
    pk_put_escaped(sink, heading);
    pk_put_string(sink, "</bdi></h1>");
    put_faintly(sink, style->title);
    put_faintly(sink, style->created);
    pk_put_string(sink, "<button id=\"theme\" type=\"button\">Dark</button></header>\n<main>\n");
}

void pk_end_page(struct pk_sink *sink)
{
    pk_put_string(sink, "</main>\n</body>\n</html>\n");
}

static const char *grade_of(const struct pk_cov_style *style, struct pk_cov_tally tally)
{
    double percent = pk_tally_percent(tally);
    if (percent >= style->high_percent)
        return "good";
    return percent >= style->low_percent ? "fair" : "poor";
}

void pk_put_tiles(struct pk_sink *sink, const struct pk_cov_style *style,
                  const struct pk_cov_summary *summary)
{
    pk_put_string(sink, "<dl class=\"tiles\">");
    for (size_t i = 0; i < PK_NMEASURES; i++) {
        struct pk_cov_tally tally = summary->of[pk_shown_measures[i]];
        if (pk_has_column(style, summary, pk_shown_measures[i]))
            pk_putf(sink,
                    "<div><dt>%s: %" PRIu64 " of %" PRIu64 "</dt><dd class=\"%s\">%s</dd></div>",
                    pk_measure_titles[pk_shown_measures[i]], tally.covered, tally.total,
                    grade_of(style, tally), pk_as_coverage(tally).text);
    }
    pk_put_string(sink, "</dl>\n");
}

static void put_cells(struct pk_sink *sink, const struct pk_cov_style *style,
                      struct pk_cov_tally tally)
{
    if (!tally.total) {
        pk_put_string(sink, "<td class=\"faint\">-<td class=\"optional\">");
        return;
    }
    pk_putf(sink,
            "<td class=\"bar %s\" style=\"--share:%.0f%%\">%s"
            "<td class=\"faint optional\">%" PRIu64 "/%" PRIu64,
            grade_of(style, tally), pk_tally_percent(tally), pk_as_coverage(tally).text,
            tally.covered, tally.total);
}

static void put_row(struct pk_sink *sink, const struct pk_cov_style *style,
                    const struct pk_cov_table *table, const struct pk_cov_row *row,
                    const char *link, struct pk_page_place place)
{
    pk_put_string(sink, "<tr><td class=\"wide name tail\"><a dir=\"ltr\"");
    if (link) {
        pk_put_string(sink, " href=");
        put_url(sink, place, link);
    }
    pk_put_byte(sink, '>');
    pk_put_escaped(sink, pk_text_from(row->path, table->folder.length));
    pk_put_string(sink, "</a>");
    for (size_t i = 0; i < PK_NMEASURES; i++)
        if (pk_has_column(style, &table->total, pk_shown_measures[i]))
            put_cells(sink, style, row->summary.of[pk_shown_measures[i]]);
    pk_put_byte(sink, '\n');
}

void pk_put_html_index(struct pk_sink *sink, const struct pk_cov_style *style,
                       const struct pk_cov_table *table, const char *const *links,
                       struct pk_page_place place, size_t *width)
{
    *width = 0; /* the browser lays the columns out */
    pk_start_page(sink, style, table->folder.length > 1 ? table->folder : pk_text_of("Coverage"),
                  place);
    pk_put_string(sink, "<section>");
    pk_put_tiles(sink, style, &table->total);
    pk_putf(sink,
            "<table class=\"index\" data-high=\"%g\" data-low=\"%g\">\n<thead><tr><th "
            "class=\"wide\">File",
            style->high_percent, style->low_percent);
    for (size_t i = 0; i < PK_NMEASURES; i++)
        if (pk_has_column(style, &table->total, pk_shown_measures[i]))
            pk_putf(sink, "<th>%s<th class=\"optional\">Covered",
                    pk_measure_titles[pk_shown_measures[i]]);
    pk_put_string(sink, "\n<tbody>\n");
    for (size_t i = 0; i < table->nrows; i++)
        if (!style->is_filtered || table->rows[i].summary.of[PK_FUNCTIONS].total)
            put_row(sink, style, table, &table->rows[i], links[i], place);
    pk_put_string(sink, "</table></section>\n");
    pk_end_page(sink);
}

void pk_start_patch_page(struct pk_sink *sink, const struct pk_cov_style *style,
                         const struct pk_cov_summary *total)
{
    pk_start_page(sink, style, pk_text_of("Lines that the patch adds"), (struct pk_page_place){0});
    pk_put_string(sink, "<section>");
    if (total->of[PK_LINES].total)
        pk_put_tiles(sink, style, total);
    else
        pk_put_string(sink, "<p>The patch adds no line that has code.</p>");
    pk_put_string(sink, "</section>\n");
}

static void put_path_cell(struct pk_sink *sink, const struct pk_cov_style *style, const char *path)
{
    pk_put_string(sink, "<tr><td class=name>");
    pk_put_escaped(sink, pk_shown_path(style, pk_text_of(path)));
}

static void put_changed_files(struct pk_sink *sink, const struct pk_cov_style *style,
                              const struct pk_cov_changes *changes, size_t way)
{
    pk_putf(sink, "<details><summary class=%s>%s: ", way == PK_LOST ? "poor" : "good",
            way == PK_LOST ? "Lost" : "Gained");
    pk_put_amount(sink, changes, way);
    pk_put_string(sink, "</summary><table class=list><tr><th>File<th>Lines<th>Branches");
    for (size_t i = 0; i < changes->files.count; i++) {
        const struct pk_file_changes *file = &changes->files.items[i];
        if (!file->lines[way].count && !file->sides[way].count)
            continue;
        put_path_cell(sink, style, file->file->path.data);
        pk_put_string(sink, "<td>");
        pk_put_line_ranges(sink, &file->lines[way], SIZE_MAX);
        pk_put_string(sink, "<td>");
        pk_put_sides(sink, file, way, SIZE_MAX);
    }
    pk_put_string(sink, "</table></details>\n");
}

void pk_start_changes_page(struct pk_sink *sink, const struct pk_cov_style *style,
                           const struct pk_cov_changes *changes)
{
    pk_start_page(sink, style, pk_text_of("Lost since the base"), (struct pk_page_place){0});
    pk_put_string(sink, "<section class=changes>");
    put_changed_files(sink, style, changes, PK_LOST);
    put_changed_files(sink, style, changes, PK_GAINED);
    if (changes->nunpaired)
        pk_putf(sink, "<p class=faint>" PK_SAY_UNPAIRED "</p>", changes->nunpaired);
    pk_put_string(sink, "<table class=list>");
    const char *heading = "<tr><th>" PK_SAY_OUT_OF_STEP;
    for (size_t i = 0; i < changes->files.count; i++) {
        if (!changes->files.items[i].is_out_of_step)
            continue;
        pk_put_string(sink, heading);
        heading = "";
        put_path_cell(sink, style, changes->files.items[i].file->path.data);
    }
    for (size_t i = 0; i < changes->dropped.count; i++) {
        pk_put_string(sink, i ? "" : "<tr><th>" PK_SAY_DROPPED);
        put_path_cell(sink, style, changes->dropped.items[i]);
    }
    pk_put_string(sink, "</table></section>\n");
}
