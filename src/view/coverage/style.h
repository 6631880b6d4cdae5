/*
 * style.h - how coverage is shown to people, and what the report, the listing and the pages share.
 */
#ifndef PK_VIEW_COVERAGE_STYLE_H
#define PK_VIEW_COVERAGE_STYLE_H

#include "coverage/count/file.h"
#include "io/sink.h"
#include "view/text/demangle.h"
#include "view/text/terminal.h"

enum pk_branch_style { PK_HIDE_BRANCHES, PK_BRANCH_COUNTS, PK_BRANCH_PERCENTS };

struct pk_cov_style {
    bool has_colour;
    bool is_terminal; /* which users' text must not steer */
    bool demangles;
    bool has_column[PK_NMEASURES];
    const char *root; /* of the project, from which paths are shown outside LLVM's layouts */

    /* Of listings: */
    bool has_line_counts, has_region_counts, has_expansions, has_instances, has_decisions;
    bool has_binary_counts; /* 1 stands for any count but 0 */
    bool is_filtered;       /* it has single functions, and not whole files */
    enum pk_branch_style branches;
    bool has_only_missed_branches, has_only_missed_decisions;
    bool has_patch_page, has_changes_page;
    const char *title, *created; /* or NULL */
    const char *signature;       /* ends an index */

    /* Of pages: */
    unsigned tab_size;
    double high_percent, low_percent; /* from which a figure is good, and below which it is bad */
};

/* The terminal's codes. */
enum pk_colour {
    PK_NO_COLOUR = 0,
    PK_IN_RED = 31,
    PK_IN_GREEN = 32,
    PK_IN_YELLOW = 33,
    PK_IN_MAGENTA = 35,
    PK_IN_CYAN = 36,
    PK_ON_RED = 41,
    PK_ON_CYAN = 46,
};

/* The order of the columns outside LLVM's layouts, and their titles. */
extern const enum pk_cov_measure pk_shown_measures[PK_NMEASURES];
extern const char *const pk_measure_titles[PK_NMEASURES];

static inline bool pk_has_column(const struct pk_cov_style *style,
                                 const struct pk_cov_summary *total, enum pk_cov_measure measure)
{
    return style->has_column[measure] && total->of[measure].total;
}

/* As "83.70%", and 100% only if nothing is missed. */
struct pk_figure pk_as_coverage(struct pk_cov_tally tally);

/* A NUL must follow the path. */
struct pk_text pk_shown_path(const struct pk_cov_style *style, struct pk_text path);

/* As "3-5, 9". */
void pk_put_line_ranges(struct pk_sink *sink, const pk_line_set *lines, size_t max_nranges);

enum pk_colour pk_colour_of(struct pk_cov_tally tally);
void pk_start_colour(struct pk_sink *sink, const struct pk_cov_style *style, enum pk_colour colour);
void pk_end_colour(struct pk_sink *sink, const struct pk_cov_style *style, enum pk_colour colour);

/* For source text, paths and names. */
void pk_put_users_text(struct pk_sink *sink, const struct pk_cov_style *style, struct pk_text text);

/* It lasts until the demangler is used again. */
struct pk_text pk_shown_name(const struct pk_cov_style *style, struct pk_demangler *demangler,
                             const struct pk_cov_function *function);

struct pk_short_count {
    char text[8];
    size_t length;
};

/* At most three digits, as in "12.3k". */
struct pk_short_count pk_shorten_count(const struct pk_cov_style *style, uint64_t count);

/* The share of a branch's runs that took one side. */
double pk_side_percent(const struct pk_cov_region *branch, size_t side);

#endif
