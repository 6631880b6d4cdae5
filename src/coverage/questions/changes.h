/*
 * changes.h - the lines and branches that were lost and gained since an earlier report.
 *
 * Both compare code that the two reports have. So a line that a patch adds or removes is neither.
 */
#ifndef PK_COVERAGE_QUESTIONS_CHANGES_H
#define PK_COVERAGE_QUESTIONS_CHANGES_H

#include "coverage/questions/patched.h"
#include "coverage/questions/tracefile.h"

enum { PK_LOST, PK_GAINED, PK_NDIRECTIONS };

struct pk_changed_side {
    pk_position start;
    size_t side;
};

struct pk_file_changes {
    const struct pk_cov_file *file;
    pk_line_set lines[PK_NDIRECTIONS];
    PK_VEC(struct pk_changed_side) sides[PK_NDIRECTIONS];
    size_t nunpaired;    /* lines, which have another number of branches than in the base */
    bool is_out_of_step; /* its source has changed in a way that no patch tells, so it has none */
};

/* A zeroed struct is empty. */
struct pk_cov_changes {
    const char *base_path;
    PK_VEC(struct pk_file_changes) files; /* that have any, or are out of step */
    PK_VEC(const char *) dropped; /* files that had covered lines, and are in no binary now */
    uint64_t nlines[PK_NDIRECTIONS], nsides[PK_NDIRECTIONS], nunpaired;
    struct pk_arena arena;
};

/* patched is NULL if the source has not changed. Free the changes even if this fails. */
struct pk_error *pk_cov_find_changes(struct pk_cov_changes *changes, struct pk_coverage *coverage,
                                     const struct pk_tracefile *base,
                                     const struct pk_patched *patched, const char *directory);
void pk_cov_changes_free(struct pk_cov_changes *changes);

#endif
