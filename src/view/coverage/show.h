/*
 * show.h - the listings of all reported files, in one stream or as a folder of pages.
 *
 * A folder has LLVM's layout, since other sites link into it: index.EXT, and coverage/PATH.EXT for
 * each file. A source that cannot be read is left out, and the listener is told.
 */
#ifndef PK_VIEW_COVERAGE_SHOW_H
#define PK_VIEW_COVERAGE_SHOW_H

#include "coverage/questions/changes.h"
#include "view/coverage/format.h"

struct pk_cov_show {
    const struct pk_coverage *coverage;
    const struct pk_cov_style *style;
    const struct pk_listing_format *format;
    const struct pk_listener *listener;
    /* For a folder of web pages, which has a page for each of these that is not NULL: */
    const struct pk_coverage *patched;
    const struct pk_cov_changes *changes;
};

/* Whether it prints the names of functions. */
static inline bool pk_style_has_names(const struct pk_cov_style *style)
{
    return style->has_instances || style->is_filtered;
}

struct pk_error *pk_put_listings(struct pk_sink *sink, const struct pk_cov_show *show);

/* With an index for each folder of the sources, if asked. */
struct pk_error *pk_write_listings(const char *folder, bool has_folder_indexes,
                                   const struct pk_cov_show *show);

#endif
