#include "view/hot/columns.h"

#include "analysis/compare/sample_overlap.h"

enum { GAP = 2, MIN_NAME_WIDTH = 32 };

#define HOT_SHARE 0.1
#define WARM_SHARE 0.02

void pk_table_add(struct pk_table *table, enum pk_column kind, const char *heading, unsigned rank)
{
    table->columns[table->ncolumns++] =
        (struct pk_table_column){kind, heading, rank, strlen(heading)};
}

static uint64_t value_of(const struct pk_table *table, enum pk_column kind,
                         const struct pk_row *row)
{
    struct pk_cost heap = table->counts_inclusively ? row->total : row->self;
    const uint64_t values[PK_NCOLUMNS] = {row->self.count,   row->self.count,       row->cumulative,
                                          row->total.count,  row->total.count,      row->nentries,
                                          heap.nallocations, pk_mean_lifetime(heap)};
    return values[kind];
}

static bool is_share(enum pk_column kind)
{
    return kind == PK_COLUMN_SHARE || kind == PK_COLUMN_CUMULATIVE ||
           kind == PK_COLUMN_INCLUSIVE_SHARE;
}

static struct pk_figure figure_of(const struct pk_table *table, enum pk_column kind,
                                  const struct pk_row *row)
{
    uint64_t value = value_of(table, kind, row);
    if (is_share(kind))
        return pk_as_percent(value, table->whole);
    if (kind == PK_COLUMN_LIFETIME)
        return value_of(table, PK_COLUMN_ALLOCATIONS, row) ? pk_as_duration(value)
                                                           : (struct pk_figure){"-"};
    return table->has_bytes && kind != PK_COLUMN_ALLOCATIONS ? pk_as_bytes(value)
                                                             : pk_with_commas(value);
}

void pk_table_measure(struct pk_table *table, const struct pk_row *row)
{
    for (struct pk_table_column *c = table->columns; c < table->columns + table->ncolumns; c++)
        c->width = PK_MAX(c->width, strlen(figure_of(table, c->kind, row).text));
}

static void drop_what_does_not_fit(struct pk_table *table)
{
    for (;;) {
        size_t used = 0;
        struct pk_table_column *end = table->columns + table->ncolumns;
        struct pk_table_column *least = table->columns;
        for (struct pk_table_column *c = table->columns; c < end; c++) {
            used += c->width + GAP;
            least = c->rank > least->rank ? c : least;
        }
        table->name_width = table->terminal->width - PK_MIN(used, table->terminal->width);
        if (table->name_width >= MIN_NAME_WIDTH || !least->rank)
            return;
        memmove(least, least + 1, (size_t)(end - least - 1) * sizeof *least);
        table->ncolumns--;
    }
}

void pk_table_begin(struct pk_table *table)
{
    const struct pk_terminal *terminal = table->terminal;
    drop_what_does_not_fit(table);
    pk_set_style(terminal, PK_BOLD);
    for (size_t i = 0; i < table->ncolumns; i++)
        pk_putf(terminal->sink, "%*s%*s", (int)table->columns[i].width, table->columns[i].heading,
                GAP, "");
    pk_put_fitted(terminal, pk_text_of("function"), table->name_width);
    pk_set_style(terminal, PK_PLAIN);
    pk_put_byte(terminal->sink, '\n');
}

void pk_table_put(const struct pk_table *table, const struct pk_row *row)
{
    for (size_t i = 0; i < table->ncolumns; i++) {
        const struct pk_table_column *column = &table->columns[i];
        double share =
            column->rank ? 0 : pk_share(value_of(table, column->kind, row), table->whole);
        if (share >= WARM_SHARE)
            pk_set_style(table->terminal, share >= HOT_SHARE ? PK_RED : PK_YELLOW);
        pk_putf(table->terminal->sink, "%*s", (int)column->width,
                figure_of(table, column->kind, row).text);
        if (share >= WARM_SHARE)
            pk_set_style(table->terminal, PK_PLAIN);
        pk_put_spaces(table->terminal->sink, GAP);
    }
}

void pk_json_row(struct pk_json *json, const struct pk_table *table, const struct pk_row *row)
{
    static const char *const keys[PK_NCOLUMNS] = {
        "self",    "share",       "cumulative_share", "inclusive", "inclusive_share",
        "entries", "allocations", "mean_lifetime_ms"};
    for (size_t i = 0; i < table->ncolumns; i++) {
        enum pk_column kind = table->columns[i].kind;
        if (is_share(kind))
            pk_json_real(json, keys[kind], pk_share(value_of(table, kind, row), table->whole));
        else
            pk_json_count(json, keys[kind], value_of(table, kind, row));
    }
}
