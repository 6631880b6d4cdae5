/* answers.h - what is missed, lost and gained: for a terminal, a pull request and JSON. */
#ifndef PK_VIEW_COVERAGE_ANSWERS_H
#define PK_VIEW_COVERAGE_ANSWERS_H

#include "coverage/count/overview.h"
#include "coverage/questions/changes.h"
#include "view/coverage/style.h"

/* A table in at most the terminal's width. The last columns go if there is no room. */
void pk_put_fitted_table(const struct pk_terminal *terminal, const struct pk_cov_style *style,
                         const struct pk_cov_table *table, const char *title);

/* The overview must have its lines. */
void pk_put_missed_lines(const struct pk_terminal *terminal, const struct pk_cov_style *style,
                         const struct pk_cov_overview *overview);

void pk_put_changes(const struct pk_terminal *terminal, const struct pk_cov_style *style,
                    const struct pk_cov_changes *changes);

/* The members of an object, with a comma after the last. */
void pk_put_changes_as_json(struct pk_sink *sink, const struct pk_cov_changes *changes);

/* changes may be NULL. It reorders the overview's rows. */
void pk_put_markdown(struct pk_sink *sink, const struct pk_cov_style *style,
                     struct pk_cov_overview *overview, bool is_of_patch,
                     const struct pk_cov_changes *changes);

/* As "3 lines and 1 branch". */
void pk_put_amount(struct pk_sink *sink, const struct pk_cov_changes *changes, size_t way);

/* As "12:9 true, 30:5 false". */
void pk_put_sides(struct pk_sink *sink, const struct pk_file_changes *file, size_t way, size_t max);

#define PK_SAY_OUT_OF_STEP "Not compared, since their code is on other lines than in the base"
#define PK_SAY_UNPAIRED \
    "Lines whose branches were not compared, since the base has more or fewer: %" PRIu64
#define PK_SAY_DROPPED "Covered in the base, but in none of these binaries"

#endif
