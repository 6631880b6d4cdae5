/*
 * html.c - the listing as a web page.
 *
 * A line is a row of a table, with the anchor "L" and its number. Rows make most of a report's
 * bytes, so they have short class names and none of the end tags that HTML lets us leave out.
 */
#include "coverage/count/tallies.h"
#include "view/coverage/digits.h"
#include "view/coverage/markup.h"

static void put_rows(struct pk_pen *pen, struct pk_rows rows, bool has_anchors);

static void put_count(struct pk_pen *pen, uint64_t count)
{
    struct pk_short_count text = pk_shorten_count(pen->style, count);
    pk_put(pen->sink, text.text, text.length);
}

static void put_piece(struct pk_sink *sink, struct pk_text text, bool is_marked)
{
    if (!is_marked || !text.length) {
        pk_put_escaped(sink, text);
        return;
    }
    pk_put_string(sink, "<mark>");
    pk_put_escaped(sink, text);
    pk_put_string(sink, "</mark>");
}

/* A count goes in an attribute, so that copying the source does not copy it. */
static void put_source(struct pk_pen *pen, const struct pk_listing_row *row)
{
    struct pk_text text = row->text;
    size_t done = 0;
    bool is_marked = pk_is_marked(row->line.wrapped, false);
    for (size_t i = 0; i < row->line.segments.count; i++) {
        const struct pk_cov_segment *segment = &row->line.segments.items[i];
        bool will_be_marked = pk_is_marked(segment, is_marked);
        bool has_count = pen->style->has_region_counts && segment->is_entry && segment->count &&
                         (segment->count != row->line.count || !pen->style->has_line_counts);
        if (will_be_marked == is_marked && !has_count)
            continue;
        size_t end = PK_MIN(PK_MAX(pk_column_at(segment->start), done + 1) - 1, text.length);
        while (end < text.length && ((uint8_t)text.data[end] & 0xc0) == 0x80) /* within UTF-8 */
            end++;
        put_piece(pen->sink, (struct pk_text){text.data + done, end - done}, is_marked);
        done = end;
        is_marked = will_be_marked;
        if (!has_count)
            continue;
        pk_put_string(pen->sink, "<sup data-count=");
        put_count(pen, segment->count);
        pk_put_string(pen->sink, "></sup>");
    }
    put_piece(pen->sink, pk_text_from(text, done), is_marked);
}

static void put_row(struct pk_pen *pen, const struct pk_listing_row *row, bool has_anchor)
{
    char record[PK_RECORD_NBYTES];
    char *end = pk_write_word(record, "<tr");
    if (row->line.has_code)
        end = row->line.count ? pk_write_word(end, " class=ran") : pk_write_word(end, " class=not");
    if (has_anchor) {
        end = pk_write_field(pk_write_word(end, " id=\"L"), row->number, '"');
        end = pk_write_field(pk_write_word(end, "><td><a href=\"#L"), row->number, '"');
        end = pk_write_decimal(pk_write_word(end, ">"), row->number);
        end = pk_write_word(end, "</a><td>");
    } else {
        end = pk_write_decimal(pk_write_word(end, "><td>"), row->number);
        end = pk_write_word(end, "<td>");
    }
    pk_put_record(pen->sink, record, end);
    if (row->line.has_code && pen->style->has_line_counts)
        put_count(pen, row->line.count);
    pk_put_string(pen->sink, "<td>");
    put_source(pen, row);
    pk_put_string(pen->sink, "</tr>\n");
}

static void put_name(struct pk_pen *pen, const struct pk_cov_member *member)
{
    pk_put_escaped(pen->sink, pk_shown_name(pen->style, &pen->demangler, member->function));
}

static void put_expansion(struct pk_pen *pen, const struct pk_listing_row *row,
                          const struct pk_row_note *note)
{
    const struct pk_cov_region *site = note->region;
    size_t start = PK_MIN(PK_MAX(pk_column_at(site->start), 1) - 1, row->text.length);
    struct pk_text use = pk_text_from(row->text, start);
    if (pk_line_at(site->end) == row->number)
        use.length = PK_MIN(use.length, site->end - site->start);
    pk_put_string(pen->sink, "<details><summary>Expansion of ");
    pk_put_escaped(pen->sink, use);
    pk_put_string(pen->sink, "</summary>");
    put_rows(pen, pk_rows_of_part(pen, note->member, site->expanded_part), false);
    pk_put_string(pen->sink, "</details>");
}

static void put_instance(struct pk_pen *pen, const struct pk_cov_member *member)
{
    if (!member->instance.count) {
        pk_put_string(pen->sink, "<p><mark>Never ran:</mark> ");
        put_name(pen, member);
        pk_put_string(pen->sink, "</p>");
        return;
    }
    pk_put_string(pen->sink, "<details><summary>");
    put_name(pen, member);
    pk_put_string(pen->sink, "</summary>");
    put_rows(pen, pk_rows_of_part(pen, member, member->instance.body), false);
    pk_put_string(pen->sink, "</details>");
}

static void put_branch(struct pk_pen *pen, const struct pk_cov_region *branch)
{
    struct pk_sink *sink = pen->sink;
    pk_put_string(sink, "<p>Branch at column ");
    pk_put_decimal(sink, pk_column_at(branch->start));
    pk_put_string(sink, pk_branch_is_folded(branch) ? ": constant" : ":");
    for (size_t side = 0; side < PK_NSIDES; side++) {
        if (branch->is_folded[side])
            continue;
        pk_put_string(sink, branch->counts[side] ? " <span>" : " <mark>");
        pk_put_string(sink, side == PK_IF_TRUE ? "true " : "false ");
        if (pen->style->branches == PK_BRANCH_COUNTS)
            put_count(pen, branch->counts[side]);
        else
            pk_putf(sink, "%.2f%%", pk_side_percent(branch, side));
        pk_put_string(sink, branch->counts[side] ? "</span>" : "</mark>");
    }
    pk_put_string(sink, "</p>");
}

/* A row for each condition, and a column for each vector that ran. */
static void put_decision(struct pk_sink *sink, const struct pk_cov_decision *decision)
{
    struct pk_cov_tally tally = pk_cov_tally_decision(decision);
    const char *tag = tally.covered < tally.total ? "mark" : "span";
    pk_putf(sink,
            "<details><summary>Decision at %" PRIu32 ":%" PRIu32 ": <%s>%" PRIu64 " of %" PRIu64
            " conditions</%s></summary><table class=mcdc><tr><th>Vector",
            pk_line_at(decision->start), pk_column_at(decision->start), tag, tally.covered,
            tally.total, tag);
    for (uint32_t i = 0; i < decision->nvectors; i++)
        pk_putf(sink, "<th>%" PRIu32, i + 1);
    pk_put_string(sink, "<th>Shown by");
    for (uint32_t row = 0; row <= decision->nconditions; row++) {
        const struct pk_cov_condition *condition =
            row < decision->nconditions ? &decision->conditions[row] : NULL;
        if (condition)
            pk_putf(sink, "<tr><th>Condition at %" PRIu32 ":%" PRIu32, pk_line_at(condition->start),
                    pk_column_at(condition->start));
        else
            pk_put_string(sink, "<tr><th>Result");
        for (uint32_t i = 0; i < decision->nvectors; i++)
            pk_putf(sink, "<td>%c", "FT-"[decision->vectors[i].values[row]]);
        if (!condition || condition->is_folded)
            pk_put_string(sink, condition ? "<td>constant" : "<td>");
        else if (condition->pair[0])
            pk_putf(sink, "<td>%" PRIu32 " and %" PRIu32, condition->pair[0], condition->pair[1]);
        else
            pk_put_string(sink, "<td><mark>no pair</mark>");
    }
    pk_put_string(sink, "</table></details>");
}

/* A template can have thousands of instances, so they are folded away. Returns their number. */
static size_t put_instances(struct pk_pen *pen, const struct pk_row_note *notes, size_t nnotes)
{
    size_t count = 0;
    size_t nran = 0;
    for (; count < nnotes && notes[count].kind == PK_INSTANCE_NOTE; count++)
        nran += notes[count].member->instance.count > 0;
    char record[PK_RECORD_NBYTES];
    char *end = pk_write_decimal(pk_write_word(record, "<details><summary>"), nran);
    end = pk_write_decimal(pk_write_word(end, " of "), count);
    pk_put_record(pen->sink, record, pk_write_word(end, " instantiations ran</summary>"));
    for (size_t i = 0; i < count; i++)
        put_instance(pen, notes[i].member);
    pk_put_string(pen->sink, "</details>");
    return count;
}

/* PK_MAX_EXPANSION_DEPTH bounds the recursion. */
static void put_rows(struct pk_pen *pen, struct pk_rows rows, bool has_anchors)
{
    pk_put_string(pen->sink, "<table class=source><tbody>");
    for (struct pk_listing_row row; pk_next_row(pen, &rows, &row);) {
        put_row(pen, &row, has_anchors);
        if (row.nnotes)
            pk_put_string(pen->sink, "<tr class=notes><td><td><td>");
        for (size_t i = 0; i < row.nnotes; i++) {
            const struct pk_row_note *note = &row.notes[i];
            if (note->kind == PK_EXPANSION_NOTE)
                put_expansion(pen, &row, note);
            else if (note->kind == PK_INSTANCE_NOTE)
                i += put_instances(pen, note, row.nnotes - i) - 1;
            else if (note->kind == PK_BRANCH_NOTE)
                put_branch(pen, note->region);
            else
                put_decision(pen->sink, note->decision);
        }
    }
    pk_put_string(pen->sink, "</table>");
}

static void start_stream(struct pk_sink *sink, const struct pk_cov_style *style)
{
    pk_start_page(sink, style, pk_text_of("Coverage"), (struct pk_page_place){.is_alone = true});
}

static void start_file(struct pk_pen *pen, const struct pk_counted_file *file,
                       struct pk_page_place place)
{
    if (!place.is_alone)
        pk_start_page(pen->sink, pen->style, file->listing.file->path, place);
    pk_put_string(pen->sink, "<section>");
    if (place.is_alone) {
        pk_put_string(pen->sink, "<h2>");
        pk_put_escaped(pen->sink, file->listing.file->path);
        pk_put_string(pen->sink, "</h2>");
    }
    pk_put_tiles(pen->sink, pen->style, &file->summary);
}

static void put_file(struct pk_pen *pen, const struct pk_counted_file *file)
{
    put_rows(pen, pk_rows_of_file(pen, file), true);
}

static void put_function(struct pk_pen *pen, const struct pk_cov_member *member)
{
    pk_put_string(pen->sink, "<h3 class=name>");
    put_name(pen, member);
    pk_put_string(pen->sink, "</h3>");
    put_rows(pen, pk_rows_of_part(pen, member, member->instance.body), true);
}

static void end_file(struct pk_pen *pen, struct pk_page_place place)
{
    pk_put_string(pen->sink, "</section>\n");
    if (!place.is_alone)
        pk_end_page(pen->sink);
}

const struct pk_listing_format pk_html_listing = {
    .extension = "html",
    .assets = (const struct pk_page_asset[]){{"style.css", pk_cov_assets_start},
                                             {"control.js", pk_cov_assets_end},
                                             {0}},
    .start_stream = start_stream,
    .end_stream = pk_end_page,
    .start_file = start_file,
    .put_file = put_file,
    .put_function = put_function,
    .end_file = end_file,
    .put_index = pk_put_html_index,
};
