/* normalize.h - weights that give every input of a merge the same total. */
#ifndef PK_PROFILE_NORMALIZE_H
#define PK_PROFILE_NORMALIZE_H

#include "profile/load.h"

/*
 * Reads every input to find its total, and multiplies its weight by the largest total over its own.
 * Counts then only grow, so none loses precision. That factor is rounded for front-end counts. An
 * input that is bad or has no counts keeps its weight. The inputs' kind must be known.
 */
struct pk_error *pk_normalize(struct pk_inputs *inputs, const struct pk_load_options *options);

#endif
