/* page.h - the web report: one file with its style, its scripts and the outline as JSON. */
#ifndef PK_VIEW_PAGE_PAGE_H
#define PK_VIEW_PAGE_PAGE_H

#include "analysis/outline/outline.h"
#include "view/hot/fit.h"

struct pk_page_side {
    const char *title;
    struct pk_outline *outline;      /* NULL in a base that was not given */
    const struct pk_fit_report *fit; /* of one side at most, the base if there is one; or NULL */
};

/* The first outline needs its lines. With a base, both profiles may be flattened. */
struct pk_error *pk_put_page(struct pk_sink *sink, struct pk_page_side shown,
                             struct pk_page_side base);

/* What data.js reads. */
struct pk_error *pk_put_page_data(struct pk_json *json, struct pk_page_side shown,
                                  struct pk_page_side base);

/* The build makes these from the files beside this one: the page before and after its data. */
extern const unsigned char pk_page_start[], pk_page_end[];

#endif
