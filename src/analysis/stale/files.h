/*
 * files.h - which file of a patch each source file of two builds is, and whether the patch is true.
 *
 * A build has the paths of the machine that compiled it, and a patch those of the repository, so
 * the two meet by their ends. The functions that both builds have then test the result: each must
 * start where the patch puts it. That also finds the changes that a patch lacks, as in generated
 * files and system headers.
 */
#ifndef PK_ANALYSIS_STALE_FILES_H
#define PK_ANALYSIS_STALE_FILES_H

#include "analysis/stale/align.h"
#include "analysis/stale/build.h"
#include "io/patch.h"

/* One file's patch, with the text of its lines. */
struct pk_changed_file {
    const struct pk_file_patch *patch;
    struct pk_changed_line *lines[PK_NSIDES]; /* removed and added, by rising number */
    size_t nlines[PK_NSIDES];
};

struct pk_changed_line {
    uint32_t number, edit;
    struct pk_text text;
};

/*
 * Sets the changes, keys and trust of the builds' files. patch may be NULL, and must outlive them.
 * It fails if the patch is of other sources, and warns of the changed files that it lacks.
 */
struct pk_error *pk_relate_files(struct pk_build builds[PK_NSIDES], const struct pk_patch *patch,
                                 const struct pk_listener *listener);

/* The index of the first removed or added line that has at least this number. */
size_t pk_seek_changed_line(const struct pk_changed_file *file, size_t side, uint32_t number);

/* NULL unless the line was removed, or added. */
const struct pk_changed_line *pk_find_changed_line(const struct pk_built_file *file, size_t side,
                                                   uint32_t number);

/* Where a line of an old file is now; 0 if it was removed or changed. */
static inline uint32_t pk_line_now(const struct pk_built_file *file, uint32_t line)
{
    return file->changes ? pk_line_after_patch(file->changes->patch, line) : line;
}

#endif
