/* format.h - what show.h needs of a format in which people read listings. */
#ifndef PK_VIEW_COVERAGE_FORMAT_H
#define PK_VIEW_COVERAGE_FORMAT_H

#include "coverage/count/tables.h"
#include "view/coverage/rows.h"

/* Where a page lies in the report's folder. */
struct pk_page_place {
    size_t depth;    /* of its folder below the report's; 0 for the top index */
    bool is_alone;   /* there is no folder: all goes to one stream */
    bool is_in_view; /* it is one of the files on the page of the patch, or of the changes */
    bool shows_path; /* in text; a lone file's goes without saying */
};

struct pk_listing_format {
    const char *extension;
    /* Files of the report's folder that pages refer to, up to one with no name. */
    const struct pk_page_asset {
        const char *name;
        const unsigned char *text;
    } *assets;

    /* Around all files, when they go to one stream. Either may be NULL. */
    void (*start_stream)(struct pk_sink *sink, const struct pk_cov_style *style);
    void (*end_stream)(struct pk_sink *sink);

    /* Between these comes either the whole file, or some of its functions. */
    void (*start_file)(struct pk_pen *pen, const struct pk_counted_file *file,
                       struct pk_page_place place);
    void (*put_file)(struct pk_pen *pen, const struct pk_counted_file *file);
    void (*put_function)(struct pk_pen *pen, const struct pk_cov_member *member);
    void (*end_file)(struct pk_pen *pen, struct pk_page_place place);

    /* links has for each row the path of its page in the report's folder, or NULL. */
    void (*put_index)(struct pk_sink *sink, const struct pk_cov_style *style,
                      const struct pk_cov_table *table, const char *const *links,
                      struct pk_page_place place, size_t *width);
};

extern const struct pk_listing_format pk_text_listing, pk_html_listing;

#endif
