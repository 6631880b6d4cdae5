#include "view/coverage/markup.h"

static const enum pk_cov_measure columns[] = {PK_LINES,   PK_FUNCTIONS, PK_INSTANCES,
                                              PK_REGIONS, PK_BRANCHES,  PK_CONDITIONS};

static const char *const titles[PK_NMEASURES] = {
    [PK_REGIONS] = "Regions", [PK_FUNCTIONS] = "Functions", [PK_INSTANCES] = "Instantiations",
    [PK_LINES] = "Lines",     [PK_BRANCHES] = "Branches",   [PK_CONDITIONS] = "MC/DC",
};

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

/* A link to a path in the report's folder. */
static void put_url(struct pk_sink *sink, struct pk_page_place from, const char *path)
{
    pk_put_byte(sink, '"');
    for (size_t i = 0; i < from.depth; i++)
        pk_put_string(sink, "../");
    for (size_t length; *path; path += PK_MAX(length, 1)) {
        length = strspn(path, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-");
        pk_put(sink, path, length);
        if (!length)
            pk_putf(sink, "%%%02X", (uint8_t)*path);
    }
    pk_put_byte(sink, '"');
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
    if (place.depth) {
        pk_put_string(sink, "<a href=");
        put_url(sink, place, "index.html");
        pk_put_string(sink, ">Index</a>");
    }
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

static bool has_column(const struct pk_cov_style *style, const struct pk_cov_summary *total,
                       enum pk_cov_measure measure)
{
    return style->has_column[measure] && total->of[measure].total;
}

void pk_put_tiles(struct pk_sink *sink, const struct pk_cov_style *style,
                  const struct pk_cov_summary *summary)
{
    pk_put_string(sink, "<dl class=\"tiles\">");
    for (size_t i = 0; i < PK_COUNT_OF(columns); i++) {
        struct pk_cov_tally tally = summary->of[columns[i]];
        if (has_column(style, summary, columns[i]))
            pk_putf(sink,
                    "<div><dt>%s: %" PRIu64 " of %" PRIu64
                    "</dt><dd class=\"%s\">%.2f%%</dd></div>",
                    titles[columns[i]], tally.covered, tally.total, grade_of(style, tally),
                    pk_tally_percent(tally));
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
            "<td class=\"bar %s\" style=\"--share:%.0f%%\">%.2f%%"
            "<td class=\"faint optional\">%" PRIu64 "/%" PRIu64,
            grade_of(style, tally), pk_tally_percent(tally), pk_tally_percent(tally), tally.covered,
            tally.total);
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
    for (size_t i = 0; i < PK_COUNT_OF(columns); i++)
        if (has_column(style, &table->total, columns[i]))
            put_cells(sink, style, row->summary.of[columns[i]]);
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
    pk_put_string(sink, "<table class=\"index\">\n<thead><tr><th class=\"wide\">File");
    for (size_t i = 0; i < PK_COUNT_OF(columns); i++)
        if (has_column(style, &table->total, columns[i]))
            pk_putf(sink, "<th>%s<th class=\"optional\">Covered", titles[columns[i]]);
    pk_put_string(sink, "\n<tbody>\n");
    for (size_t i = 0; i < table->nrows; i++)
        if (!style->is_filtered || table->rows[i].summary.of[PK_FUNCTIONS].total)
            put_row(sink, style, table, &table->rows[i], links[i], place);
    pk_put_string(sink, "</table></section>\n");
    pk_end_page(sink);
}
