/* normalize.h - weights that give every input of a merge the same total. */
#ifndef PK_PROFILE_NORMALIZE_H
#define PK_PROFILE_NORMALIZE_H

#include "profile/load.h"

/*
 * Multiplies each weight by the largest total over the input's own, so no count loses precision.
 * That factor is rounded for front-end counts. The inputs' kind must be known. One that is bad or
 * has no counts keeps its weight.
 */
struct pk_error *pk_normalize(struct pk_inputs *inputs, const struct pk_load_options *options);

#endif
