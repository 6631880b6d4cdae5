/*
 * repeats.h - finding the inlinees that their base profiles repeat, where the file does not say so.
 *
 * Nesting can add each inlinee to its function's base profile too, and then marks it. Only text and
 * pre-inlined files keep that mark. But the copies show in the counts: every inlinee lies within
 * its base profile, line for line. That could be chance, so one of these must confirm it:
 *
 * - The file's summary, which was made before the marks were lost, leaves the inlinees out.
 * - Base profiles equal their inlinees exactly, as that of a function that is always inlined does.
 * - Other inlinees are marked, since the profile is a sum of files of both sorts.
 */
#ifndef PK_ANALYSIS_OUTLINE_REPEATS_H
#define PK_ANALYSIS_OUTLINE_REPEATS_H

#include "sample/profile.h"

/* Marks them as PK_DUPLICATED_INTO_BASE. False if memory runs out. */
PK_MUST_USE bool pk_restore_repeat_marks(struct pk_sample_profile *profile);

#endif
