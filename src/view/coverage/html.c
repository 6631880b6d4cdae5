/*
 * html.c - the listing as a web page.
 *
 * A line is a row of a table, with the anchor "L" and its number. Rows make most of a report's
 * bytes, so they have short class names and none of the end tags that HTML lets us leave out.
 */
#include "coverage/count/tallies.h"
#include "view/coverage/digits.h"
#include "view/coverage/markup.h"

enum { MAX_CODE_NBYTES = 80 };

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
    char *end = pk_write_word(record, row->follows_gap ? "<tr class=gap><td><td><td><tr" : "<tr");
    if (row->is_in_excerpt)
        end = pk_write_word(end, " data-chosen");
    if (row->line.has_code)
        end = row->line.count ? pk_write_word(end, " class=ran") : pk_write_word(end, " class=not");
    if (has_anchor && pen->link) {
        pk_put_record(pen->sink, record, pk_write_word(end, "><td><a href=\""));
        pk_put_url(pen->sink, pen->link);
        end = pk_write_field(pk_write_word(record, "#L"), row->number, '"');
        end = pk_write_decimal(pk_write_word(end, ">"), row->number);
        end = pk_write_word(end, "</a><td>");
    } else if (has_anchor) {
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

/* The source's text of a range, as far as its first line goes. */
static void put_code(struct pk_sink *sink, const struct pk_source_text *source, pk_position start,
                     pk_position end)
{
    uint32_t line = pk_line_at(start);
    struct pk_text text =
        line && line <= source->nlines ? pk_text_of_line(source, line) : pk_text_of("");
    text = pk_text_from(text, PK_MIN(PK_MAX(pk_column_at(start), 1) - 1, text.length));
    if (pk_line_at(end) == line)
        text.length = PK_MIN(text.length, end - start);
    size_t length = PK_MIN(text.length, MAX_CODE_NBYTES);
    while (length < text.length && ((uint8_t)text.data[length] & 0xc0) == 0x80) /* within UTF-8 */
        length++;
    pk_put_string(sink, "<code>");
    pk_put_escaped(sink, (struct pk_text){text.data, length});
    pk_put_string(sink, length < text.length || pk_line_at(end) != line ? "...</code>" : "</code>");
}

static void put_expansion(struct pk_pen *pen, const struct pk_source_text *source,
                          const struct pk_row_note *note)
{
    pk_put_string(pen->sink, "<details><summary>Expansion of ");
    put_code(pen->sink, source, note->region->start, note->region->end);
    pk_put_string(pen->sink, "</summary>");
    put_rows(pen, pk_rows_of_part(pen, note->member, note->region->expanded_part), false);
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

static void put_branch(struct pk_pen *pen, const struct pk_source_text *source,
                       const struct pk_cov_region *branch)
{
    struct pk_sink *sink = pen->sink;
    pk_put_string(sink, "<p>Branch ");
    put_code(sink, source, branch->start, branch->end);
    pk_put_string(sink, pk_branch_is_folded(branch) ? ": constant" : ":");
    for (size_t side = 0; side < PK_NSIDES; side++) {
        if (branch->is_folded[side])
            continue;
        pk_put_string(sink, side && !branch->is_folded[PK_IF_TRUE] ? "," : "");
        if (!branch->counts[side]) {
            pk_put_string(sink, side == PK_IF_TRUE ? " <mark>never true</mark>"
                                                   : " <mark>never false</mark>");
            continue;
        }
        pk_put_string(sink, side == PK_IF_TRUE ? " true " : " false ");
        if (pen->style->branches == PK_BRANCH_COUNTS)
            put_count(pen, branch->counts[side]);
        else
            pk_putf(sink, "%.2f%%", pk_side_percent(branch, side));
    }
    pk_put_string(sink, "</p>");
}

/* One that is in a macro is known by its place there. */
static void put_condition(struct pk_sink *sink, const struct pk_source_text *source,
                          const struct pk_cov_decision *decision, uint32_t index)
{
    const struct pk_cov_condition *condition = &decision->conditions[index];
    if (condition->part == decision->part)
        put_code(sink, source, condition->start, condition->end);
    else
        pk_putf(sink, "the macro's %" PRIu32 ":%" PRIu32, pk_line_at(condition->start),
                pk_column_at(condition->start));
}

static void put_decision_summary(struct pk_sink *sink, const struct pk_source_text *source,
                                 const struct pk_cov_decision *decision)
{
    struct pk_cov_tally tally = pk_cov_tally_decision(decision);
    pk_putf(sink, "<summary>MC/DC: %" PRIu64 " of %" PRIu64 " conditions", tally.covered,
            tally.total);
    const char *before = "; <mark>never decided it alone:</mark> ";
    for (uint32_t i = 0; i < decision->nconditions; i++) {
        if (decision->conditions[i].is_folded || decision->conditions[i].pair[0])
            continue;
        pk_put_string(sink, before);
        put_condition(sink, source, decision, i);
        before = ", ";
    }
    pk_put_string(sink, "</summary>");
}

/* A row for each condition, and a column for each vector that ran. */
static void put_decision(struct pk_sink *sink, const struct pk_source_text *source,
                         const struct pk_cov_decision *decision)
{
    pk_put_string(sink, "<details>");
    put_decision_summary(sink, source, decision);
    pk_put_string(sink, "<table class=mcdc><tr><th>Vector");
    for (uint32_t i = 0; i < decision->nvectors; i++)
        pk_putf(sink, "<th>%" PRIu32, i + 1);
    pk_put_string(sink, "<th>Shown by");
    for (uint32_t row = 0; row <= decision->nconditions; row++) {
        const struct pk_cov_condition *condition =
            row < decision->nconditions ? &decision->conditions[row] : NULL;
        pk_put_string(sink, condition ? "<tr><th>" : "<tr><th>Result");
        if (condition)
            put_condition(sink, source, decision, row);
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

static uint64_t hash_name(struct pk_pen *pen, const struct pk_cov_member *member)
{
    const struct pk_text name = pk_shown_name(pen->style, &pen->demangler, member->function);
    return pk_hash_bytes(name.data, name.length);
}

/*
 * One that never ran is no gap if it is only a placeholder, or another build of one that did, as
 * Rust makes for unit tests. Returns how many are left to show.
 */
static size_t choose_instances(struct pk_pen *pen, const struct pk_row_note *notes, size_t count,
                               const struct pk_cov_member **chosen)
{
    struct pk_map *names = &pen->counter->seen;
    for (size_t i = 0; pen->style->demangles && i < count; i++)
        if (notes[i].member->instance.count)
            pen->counter->out_of_memory |=
                !pk_map_add(names, hash_name(pen, notes[i].member), names);
    size_t nchosen = 0;
    for (size_t i = 0; i < count; i++) {
        const struct pk_cov_member *member = notes[i].member;
        if (member->instance.count || !names->count ||
            (member->instance.has_counters && !pk_map_get(names, hash_name(pen, member))))
            chosen[nchosen++] = member;
    }
    pk_map_clear(names);
    return nchosen;
}

/* A template can have thousands of instances, so they are folded away. Returns their number. */
static size_t put_instances(struct pk_pen *pen, const struct pk_row_note *notes, size_t nnotes)
{
    size_t ninstances = 0;
    while (ninstances < nnotes && notes[ninstances].kind == PK_INSTANCE_NOTE)
        ninstances++;
    size_t count = ninstances;
    const struct pk_cov_member **chosen = pk_cov_allocate(pen->counter, &count, sizeof *chosen);
    count = choose_instances(pen, notes, count, chosen);
    if (count < 2)
        return ninstances;
    size_t nran = 0;
    for (size_t i = 0; i < count; i++)
        nran += chosen[i]->instance.count > 0;
    char record[PK_RECORD_NBYTES];
    char *end = pk_write_decimal(pk_write_word(record, "<details><summary>"), nran);
    end = pk_write_word(pk_write_decimal(pk_write_word(end, " of "), count), " instantiations ran");
    if (nran && nran < count)
        end = pk_write_word(pk_write_decimal(pk_write_word(end, "; <mark>"), count - nran),
                            " never did</mark>");
    pk_put_record(pen->sink, record, pk_write_word(end, "</summary>"));
    for (size_t i = 0; i < count; i++)
        put_instance(pen, chosen[i]);
    pk_put_string(pen->sink, "</details>");
    return ninstances;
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
                put_expansion(pen, rows.source, note);
            else if (note->kind == PK_INSTANCE_NOTE)
                i += put_instances(pen, note, row.nnotes - i) - 1;
            else if (note->kind == PK_BRANCH_NOTE)
                put_branch(pen, rows.source, note->region);
            else
                put_decision(pen->sink, rows.source, note->decision);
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
    const struct pk_text path = pk_shown_path(pen->style, file->listing.file->path);
    if (!place.is_alone && !place.is_in_view)
        pk_start_page(pen->sink, pen->style, path, place);
    pk_put_string(pen->sink, "<section>");
    if (place.is_in_view) {
        pk_put_string(pen->sink, "<h2><a href=\"");
        pk_put_url(pen->sink, pen->link);
        pk_put_string(pen->sink, "\">");
        pk_put_escaped(pen->sink, path);
        pk_put_string(pen->sink, "</a></h2>");
        return;
    }
    if (place.is_alone) {
        pk_put_string(pen->sink, "<h2>");
        pk_put_escaped(pen->sink, path);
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
    if (!place.is_alone && !place.is_in_view)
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
