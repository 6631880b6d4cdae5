/*
 * patch.h - a unified diff, as git diff and diff -u write it: which lines of which files changed.
 *
 * Text before, between and after the files is passed over, so a mailed commit will do.
 */
#ifndef PK_IO_PATCH_H
#define PK_IO_PATCH_H

#include "base/arena.h"
#include "base/vec.h"
#include "io/file.h"

/* Lines in a row that were removed, and those that were added in their place. One may be none. */
struct pk_edit {
    uint32_t old_first, nremoved; /* with none removed, the old line that follows the edit */
    uint32_t new_first, nadded;
    struct pk_text removed; /* the patch's own lines, of which these start with "-" */
    struct pk_text added;   /* the patch's own lines, each with its "+" */
    size_t line;            /* of the first of those in the patch */
};

struct pk_file_patch {
    /* Without git's "a/" and "b/". NULL for a file that was made, or deleted. */
    const char *old_path, *new_path;
    const struct pk_edit *edits; /* in order; none if it was only renamed */
    size_t nedits;
    bool is_copy;   /* the old file stays too */
    bool is_by_git; /* otherwise the paths may start with the folders that were compared */
};

/* A zeroed struct is a patch that changes nothing. */
struct pk_patch {
    PK_VEC(struct pk_file_patch) files; /* no two have one new path */
    struct pk_file file;
    struct pk_arena arena;
};

/* "-" is standard input. It borrows the path. Free the patch even if this fails. */
struct pk_error *pk_patch_read(struct pk_patch *patch, const char *path);
void pk_patch_free(struct pk_patch *patch);

/* The edit that removed an old line, or else the last before it. NULL if there is none. */
const struct pk_edit *pk_edit_at(const struct pk_file_patch *file, uint32_t old_line);

/* Where an old line is now. 0 if it was removed or changed. */
uint32_t pk_line_after_patch(const struct pk_file_patch *file, uint32_t old_line);

#endif
