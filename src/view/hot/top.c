#include "view/hot/top.h"

#include <stdio.h>

#include "view/hot/columns.h"
#include "view/hot/heading.h"
#include "view/hot/labels.h"
#include "view/hot/names.h"

struct top {
    const struct pk_outline *outline;
    struct pk_table table;
    struct pk_keyed *chosen;
    size_t nchosen, nrows;
    struct pk_labels labels;
};

/* A function that never ran is listed only if it is asked for. */
static void choose(struct top *top, const struct pk_top_options *options)
{
    struct pk_name_pattern keep;
    struct pk_name_pattern drop;
    pk_name_pattern_init(&keep, options->keep);
    pk_name_pattern_init(&drop, options->drop);
    for (size_t i = 0; i < top->outline->functions.count; i++) {
        const struct pk_outline_function *function = top->chosen[i].pointer;
        if ((keep.text ? pk_name_matches(&keep, function) : function->total > 0) &&
            !(drop.text && pk_name_matches(&drop, function)))
            top->chosen[top->nchosen++] = top->chosen[i];
    }
    top->nrows = PK_MIN(top->nchosen, options->max_nrows);
    pk_name_pattern_free(&keep);
    pk_name_pattern_free(&drop);
}

static void add_columns(struct top *top, const struct pk_top_options *options)
{
    const struct pk_outline *outline = top->outline;
    struct pk_table *table = &top->table;
    enum pk_ranking by = options->ranking;
    bool shows_inclusive = outline->has_tree || options->as_json;
    pk_table_add(table, PK_COLUMN_SELF, outline->has_tree ? "self" : pk_unit_of(outline), 2);
    pk_table_add(table, PK_COLUMN_SHARE, "share", 0);
    pk_table_add(table, PK_COLUMN_CUMULATIVE, "cum.", 4);
    if (shows_inclusive) {
        pk_table_add(table, PK_COLUMN_INCLUSIVE, "inclusive", 8);
        pk_table_add(table, PK_COLUMN_INCLUSIVE_SHARE, "incl.", by == PK_BY_INCLUSIVE ? 1 : 5);
    }
    if (outline->has_entries)
        pk_table_add(table, PK_COLUMN_ENTRIES, "calls", 5);
    if (outline->kind == PK_KIND_HEAP) {
        pk_table_add(table, PK_COLUMN_ALLOCATIONS, "allocs", by == PK_BY_ALLOCATIONS ? 1 : 6);
        pk_table_add(table, PK_COLUMN_LIFETIME, "lifetime", by == PK_BY_LIFETIME ? 1 : 3);
    }
}

static void move_to(struct pk_row *row, const struct pk_outline_function *function)
{
    *row = (struct pk_row){pk_self_cost(function), pk_total_cost(function),
                           pk_saturating_sum(row->cumulative, function->self), function->nentries};
}

static void put_json(const struct top *top, const char *title)
{
    struct pk_json json = pk_begin_document(top->table.terminal->sink, "top", top->outline->kind);
    pk_json_heading(&json, "profile", top->outline, title);
    pk_json_open(&json, "functions", '[');
    struct pk_row row = {0};
    for (size_t i = 0; i < top->nrows; i++) {
        const struct pk_outline_function *function = top->chosen[i].pointer;
        move_to(&row, function);
        pk_json_open(&json, NULL, '{');
        pk_json_function(&json, function->name, function->md5);
        pk_json_row(&json, &top->table, &row);
        pk_json_close(&json, '}');
    }
    pk_json_close(&json, ']');
    pk_json_number(&json, "left_out", top->nchosen - top->nrows);
    pk_end_document(&json);
}

static void put_rest(const struct top *top)
{
    uint64_t rest = 0;
    for (size_t i = top->nrows; i < top->nchosen; i++)
        rest =
            pk_saturating_sum(rest, ((struct pk_outline_function *)top->chosen[i].pointer)->self);
    char text[128];
    (void)snprintf(text, sizeof text, "and %s more (%s)%s",
                   pk_with_commas(top->nchosen - top->nrows).text,
                   pk_as_percent(rest, top->table.whole).text,
                   pk_advice_for(top->table.terminal->advice, PK_CODE_LIST_IS_CUT));
    pk_put_wrapped(top->table.terminal, pk_text_of(text));
}

static bool put_table(struct top *top)
{
    const struct pk_terminal *terminal = top->table.terminal;
    pk_put_byte(terminal->sink, '\n');
    if (!top->nrows) {
        char text[160] = "No function matches.";
        if (pk_lacks_idle(top->outline))
            (void)snprintf(
                text, sizeof text,
                "No function matches, but the profile does not list those without samples%s.",
                pk_advice_for(terminal->advice, PK_CODE_MAY_BE_IDLE));
        pk_put_wrapped(terminal, pk_text_of(text));
        return true;
    }
    struct pk_row row = {0};
    for (size_t i = 0; i < top->nrows; i++) {
        move_to(&row, top->chosen[i].pointer);
        pk_table_measure(&top->table, &row);
        pk_labels_add(&top->labels, top->chosen[i].pointer);
    }
    pk_labels_add_rivals(&top->labels, top->outline);
    if (!pk_labels_settle(&top->labels))
        return false;
    pk_table_begin(&top->table);
    row.cumulative = 0;
    for (size_t i = 0; i < top->nrows; i++) {
        move_to(&row, top->chosen[i].pointer);
        pk_table_put(&top->table, &row);
        pk_put_label(terminal, pk_label_for(&top->labels, top->chosen[i].pointer),
                     top->table.name_width);
        pk_put_byte(terminal->sink, '\n');
    }
    if (top->nrows < top->nchosen)
        put_rest(top);
    return true;
}

enum { NLINES_LISTED = 10, MIN_LABEL_WIDTH = 12 };

struct hot_line {
    const struct pk_outline_function *function;
    struct pk_count line;
};

/* Of the rows' functions. hottest starts zeroed, and has a spare item at its end. */
static void find_hot_lines(const struct top *top, struct hot_line *hottest)
{
    for (size_t i = 0; i < top->nrows; i++) {
        const struct pk_outline_function *function = top->chosen[i].pointer;
        for (size_t j = 0; j < function->lines.count; j++) {
            struct pk_count line = function->lines.items[j];
            if (line.function != PK_THE_LINE_ITSELF)
                continue;
            size_t at = NLINES_LISTED;
            for (; at && hottest[at - 1].line.count < line.count; at--)
                hottest[at] = hottest[at - 1];
            hottest[at] = (struct hot_line){.function = function, .line = line};
        }
    }
}

static void put_hot_lines(const struct top *top)
{
    const struct pk_terminal *terminal = top->table.terminal;
    struct hot_line hottest[NLINES_LISTED + 1] = {0};
    find_hot_lines(top, hottest);
    if (!hottest[0].function)
        return;
    pk_put_string(terminal->sink, "\nThe hottest lines:\n");
    struct pk_table table = {.terminal = terminal};
    pk_table_add(&table, PK_COLUMN_SELF, "count", 0);
    pk_table_measure(&table, &(struct pk_row){.self.count = hottest[0].line.count});
    pk_table_begin(&table);
    for (const struct hot_line *hot = hottest; hot < hottest + NLINES_LISTED && hot->function;
         hot++) {
        struct pk_site_text site =
            pk_site_text(pk_site_kind_of(top->outline), hot->function, hot->line.location);
        size_t room = table.name_width;
        size_t site_width = pk_visible_width(pk_text_of(site.text));
        pk_table_put(&table, &(struct pk_row){.self.count = hot->line.count});
        if (room >= site_width + MIN_LABEL_WIDTH) {
            pk_put_label(terminal, pk_label_for(&top->labels, hot->function),
                         room - site_width - 2);
            pk_put_spaces(terminal->sink, 2);
        }
        pk_put_fitted(terminal, pk_text_of(site.text), room);
        pk_put_byte(terminal->sink, '\n');
    }
}

bool pk_put_top(const struct pk_terminal *terminal, const struct pk_outline *outline,
                const struct pk_top_options *options)
{
    struct top top = {outline,
                      {terminal, pk_outline_total(outline).count, outline->kind == PK_KIND_HEAP},
                      pk_rank_functions(outline, options->ranking)};
    if (!top.chosen)
        return false;
    top.labels.nthreads = outline->options.nthreads;
    choose(&top, options);
    add_columns(&top, options);
    bool ok = true;
    if (options->as_json)
        put_json(&top, options->title);
    else if (pk_put_heading(terminal, outline, options->title))
        ok = put_table(&top);
    if (ok && top.labels.list.count && options->keep && outline->kind == PK_KIND_SAMPLE)
        put_hot_lines(&top);
    pk_labels_free(&top.labels);
    free(top.chosen);
    return ok;
}
