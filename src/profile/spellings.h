/*
 * spellings.h - which function of an instrumentation profile a name in a sample profile means.
 *
 * The two come from different builds, so a static function may be spelled differently in each
 * (static_names.h), and one sample profile may have several spellings of it.
 */
#ifndef PK_PROFILE_SPELLINGS_H
#define PK_PROFILE_SPELLINGS_H

#include "instr/profile.h"
#include "sample/functions.h"

/* Stands for a name that could mean several functions. */
extern const struct pk_record pk_ambiguous_function;

/*
 * Maps the MD5 of each name that the samples may have to the first record of the function that it
 * means. The records of each name must be adjacent. False if memory runs out.
 */
PK_MUST_USE bool pk_match_spellings(const struct pk_instr_profile *profile,
                                    const struct pk_functions *sampled, struct pk_map *matches);

#endif
