/* top.h - the table of the hottest functions. */
#ifndef PK_VIEW_HOT_TOP_H
#define PK_VIEW_HOT_TOP_H

#include "analysis/outline/outline.h"
#include "view/text/terminal.h"

struct pk_top_options {
    const char *title;
    const char *keep, *drop; /* patterns, or NULL; see names.h */
    enum pk_ranking ranking;
    size_t max_nrows;
    bool as_json;
};

/* False if memory runs out. */
PK_MUST_USE bool pk_put_top(const struct pk_terminal *terminal, const struct pk_outline *outline,
                            const struct pk_top_options *options);

#endif
