/* columns.h - the figures before the names in top's and tree's tables. */
#ifndef PK_VIEW_HOT_COLUMNS_H
#define PK_VIEW_HOT_COLUMNS_H

#include "analysis/outline/outline.h"
#include "view/text/json.h"
#include "view/text/terminal.h"

enum pk_column {
    PK_COLUMN_SELF,
    PK_COLUMN_SHARE,
    PK_COLUMN_CUMULATIVE,
    PK_COLUMN_INCLUSIVE,
    PK_COLUMN_INCLUSIVE_SHARE,
    PK_COLUMN_ENTRIES,
    PK_COLUMN_ALLOCATIONS,
    PK_COLUMN_LIFETIME,
    PK_NCOLUMNS,
};

struct pk_row {
    struct pk_cost self, total;
    uint64_t cumulative, nentries;
};

struct pk_table {
    const struct pk_terminal *terminal;
    uint64_t whole;
    bool has_bytes;
    bool counts_inclusively; /* for allocations and lifetimes */
    size_t ncolumns;
    struct pk_table_column {
        enum pk_column kind;
        const char *heading;
        unsigned rank; /* on a narrow terminal, the highest go first; 0 stays */
        size_t width;
    } columns[PK_NCOLUMNS];
    size_t name_width;
};

void pk_table_add(struct pk_table *table, enum pk_column kind, const char *heading, unsigned rank);

/* Call these in turn: the first for every row, the second once, the third for every row again. */
void pk_table_measure(struct pk_table *table, const struct pk_row *row);
void pk_table_begin(struct pk_table *table);
void pk_table_put(const struct pk_table *table, const struct pk_row *row);

/* Writes the row's figures under the keys of its columns. */
void pk_json_row(struct pk_json *json, const struct pk_table *table, const struct pk_row *row);

#endif
