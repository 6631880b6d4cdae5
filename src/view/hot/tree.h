/* tree.h - what the tree command shows: a call tree, recorded calls, or one function's of both. */
#ifndef PK_VIEW_HOT_TREE_H
#define PK_VIEW_HOT_TREE_H

#include "view/hot/branches.h"

struct pk_tree_options {
    const char *title;
    struct pk_outline_function *function; /* or NULL for the whole tree */
    bool shows_callers;                   /* of that, and not its callees */
    struct pk_tree_limits limits;
    bool as_json;
};

/* For recorded calls, the outline needs its lines. False if memory runs out. */
PK_MUST_USE bool pk_put_tree(const struct pk_terminal *terminal, struct pk_outline *outline,
                             const struct pk_tree_options *options);

#endif
