/*
 * rows.h - walking a listing line by line, for the text and the pages alike.
 *
 * Under a line come its notes: the macros that it expands, the instances of a function that ends
 * on it, its branches and its decisions. The first two are listings in their turn.
 */
#ifndef PK_VIEW_COVERAGE_ROWS_H
#define PK_VIEW_COVERAGE_ROWS_H

#include "io/ordered.h"
#include "view/coverage/sources.h"
#include "view/coverage/style.h"

/* What a thread writes with. */
struct pk_pen {
    _Alignas(PK_CACHE_LINE_NBYTES) struct pk_sink *sink;
    struct pk_piece *piece; /* if the sink is that of one */
    const struct pk_cov_style *style;
    struct pk_cov_counter *counter;
    struct pk_sources sources;
    _Atomic(struct pk_error *) *unread; /* by the rank of a file: why it could not be read */
    const pk_line_set *excerpt;         /* the lines of the current file to show; NULL for all */
    uint32_t ncontext_lines;            /* around those */
    const char *link;                   /* to the file's own page, or NULL */
    struct pk_demangler demangler;
};

/* NULL if it cannot be read, which is then noted. */
const struct pk_source_text *pk_pen_source(struct pk_pen *pen, const struct pk_cov_file *file);

enum pk_note_kind { PK_EXPANSION_NOTE, PK_INSTANCE_NOTE, PK_BRANCH_NOTE, PK_DECISION_NOTE };

struct pk_row_note {
    uint32_t line;
    enum pk_note_kind kind;
    bool starts_block; /* branches that are stored together share a block, and so do decisions */
    const struct pk_cov_member *member; /* of an expansion or an instance */
    const struct pk_cov_region *region; /* the expansion or the branch */
    const struct pk_cov_decision *decision;
};

struct pk_listing_row {
    uint32_t number;
    struct pk_text text;
    struct pk_cov_line line;
    const struct pk_row_note *notes;
    size_t nnotes;
    bool is_in_excerpt, follows_gap;
};

struct pk_rows {
    struct pk_cov_segments segments;
    const struct pk_source_text *source;
    const struct pk_row_note *notes;
    size_t nnotes, next_segment;
    size_t number, last;
    const pk_line_set *excerpt;
};

/* Every line of a file. */
struct pk_rows pk_rows_of_file(struct pk_pen *pen, const struct pk_counted_file *file);

/* The lines of one part of an instance. There are none if its source cannot be read. */
struct pk_rows pk_rows_of_part(struct pk_pen *pen, const struct pk_cov_member *member,
                               uint32_t part);

bool pk_next_row(struct pk_pen *pen, struct pk_rows *rows, struct pk_listing_row *row);

static inline bool pk_never_ran(const struct pk_cov_segment *segment)
{
    return segment->has_count && !segment->count;
}

/* Whether the text from a segment on is marked as not run. A gap only continues such a mark. */
static inline bool pk_is_marked(const struct pk_cov_segment *segment, bool was_marked)
{
    return segment && pk_never_ran(segment) && (!segment->is_gap || was_marked);
}

#endif
