/* markup.h - what the pages of files and the indexes share. */
#ifndef PK_VIEW_COVERAGE_MARKUP_H
#define PK_VIEW_COVERAGE_MARKUP_H

#include "coverage/questions/changes.h"
#include "view/coverage/format.h"

/* The build makes these from assets.txt: the style sheet, and the script. */
extern const unsigned char pk_cov_assets_start[], pk_cov_assets_end[];

#define PK_PATCH_PAGE "patch.html"
#define PK_CHANGES_PAGE "changes.html"

/* For text and for attributes in double quotes. */
void pk_put_escaped(struct pk_sink *sink, struct pk_text text);

/* A path in the report's folder, from the top of it. */
void pk_put_url(struct pk_sink *sink, const char *path);

/* Up to the start of the page's main part. */
void pk_start_page(struct pk_sink *sink, const struct pk_cov_style *style, struct pk_text heading,
                   struct pk_page_place place);
void pk_end_page(struct pk_sink *sink);

void pk_put_tiles(struct pk_sink *sink, const struct pk_cov_style *style,
                  const struct pk_cov_summary *summary);

/* Up to the excerpts of their files. */
void pk_start_patch_page(struct pk_sink *sink, const struct pk_cov_style *style,
                         const struct pk_cov_summary *total);
void pk_start_changes_page(struct pk_sink *sink, const struct pk_cov_style *style,
                           const struct pk_cov_changes *changes);

void pk_put_html_index(struct pk_sink *sink, const struct pk_cov_style *style,
                       const struct pk_cov_table *table, const char *const *links,
                       struct pk_page_place place, size_t *width);

#endif
