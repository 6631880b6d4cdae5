/*
 * statics.h - static functions that share a name, which GCC's version 3 tells apart by source file.
 *
 * A profile knows a function by its name alone, and GCC keeps one file for each name in its table.
 * So the base profile of each is called NAME.lto_priv.NUMBER, where the number stands for the file.
 * GCC takes that suffix off. Inlinees and call targets keep the plain name, which has no file then.
 * As in GCC, a file is known by the last part of its path.
 *
 * Each function here gives NULL, 0 or false only if memory runs out.
 */
#ifndef PK_SAMPLE_STATICS_H
#define PK_SAMPLE_STATICS_H

#include "sample/profile.h"

/* The name that sets the function in this file apart. */
struct pk_name *pk_static_name(struct pk_namer *namer, const struct pk_name *name,
                               const struct pk_name *file);

/*
 * Records a function's file, and returns the function. If a function of another file has that name
 * already, it returns the one with this file's suffix instead.
 */
uint64_t pk_enter_static(struct pk_sample_profile *profile, uint64_t function,
                         const struct pk_name *file, struct pk_namer *namer);

/*
 * Call it before adding source to profile. It gives a suffix to each function of source whose name
 * belongs to another file in profile.
 */
PK_MUST_USE bool pk_part_statics(struct pk_sample_profile *source,
                                 const struct pk_sample_profile *profile, struct pk_namer *namer);

/* Sets apart the functions that kept a shared name only by coming first. */
PK_MUST_USE bool pk_settle_statics(struct pk_sample_profile *profile, struct pk_namer *namer);

/* Sums those that were set apart, for a compiler that looks up the plain name only. */
PK_MUST_USE bool pk_join_statics(struct pk_sample_profile *profile);

#endif
