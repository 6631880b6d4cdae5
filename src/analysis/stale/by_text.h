/*
 * by_text.h - where the lines of one function went, by a patch.
 *
 * The lines that the patch leaves alone are known at once. Among those that it removes and adds,
 * most are still there: moved, indented, or slightly changed. They are found in four steps:
 *
 * 1. A line whose text each side has just once is the same line, wherever it is.
 * 2. Equal lines next to a known pair are a pair too. These two are Heckel's algorithm.
 * 3. Within each gap that is left, lines that share most of their words are paired in order.
 * 4. A line that was both moved and changed is paired with the only one left that is much like it.
 */
#ifndef PK_ANALYSIS_STALE_BY_TEXT_H
#define PK_ANALYSIS_STALE_BY_TEXT_H

#include "analysis/stale/files.h"

/* A zeroed struct is ready. It keeps its memory from one function to the next. */
struct pk_text_aligner {
    PK_VEC(struct pk_text_line) lines[PK_NSIDES];
    PK_VEC(struct pk_keyed) keyed;
    PK_VEC(uint32_t) table;
};

/*
 * Both must have files. Replaces shifts, and sets *is_complete unless most lines were lost whose
 * text the patch does not have. False if memory runs out.
 */
PK_MUST_USE bool pk_align_by_text(struct pk_text_aligner *aligner,
                                  const struct pk_definition *const pair[PK_NSIDES],
                                  pk_shifts *shifts, bool *is_complete);

/* Of a line's code, whatever its blanks. 0 if it is so short that it may be anyone's. */
uint64_t pk_hash_line(struct pk_text text);

void pk_text_aligner_free(struct pk_text_aligner *aligner);

#endif
