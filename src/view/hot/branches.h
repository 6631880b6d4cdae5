/* branches.h - the hottest part of one call tree, drawn or as JSON. */
#ifndef PK_VIEW_HOT_BRANCHES_H
#define PK_VIEW_HOT_BRANCHES_H

#include "analysis/outline/sources.h"
#include "view/hot/columns.h"
#include "view/hot/labels.h"

struct pk_tree_limits {
    size_t max_nrows, max_depth; /* the outermost functions have depth 0 */
    double min_share;
};

struct pk_branch_view {
    const struct pk_call_tree *tree; /* linked */
    struct pk_table table;
    enum pk_site_kind sites;
    bool is_upside_down; /* a branch calls its parent, so the site is in its own function */
    bool is_focused;     /* on one function, which is then shown whatever its share */
    uint32_t *levels;    /* by branch: its depth plus 1, or 0 if it is left out */
    size_t nrows;
};

uint64_t pk_least_count(uint64_t whole, double share);

/* Sets the last two members. The caller frees the levels. False if memory runs out. */
PK_MUST_USE bool pk_choose_branches(struct pk_branch_view *view, struct pk_tree_limits limits);

/* Adds the functions of the chosen branches. The labels must be settled before they are drawn. */
void pk_label_branches(const struct pk_branch_view *view, struct pk_labels *labels);
void pk_put_branches(struct pk_branch_view *view, const struct pk_labels *labels);
void pk_json_branches(struct pk_json *json, const char *key, const struct pk_branch_view *view);

#endif
