/*
 * density.h - whether a profile has enough samples: how many its hot functions have for each line.
 */
#ifndef PK_GEN_JOB_DENSITY_H
#define PK_GEN_JOB_DENSITY_H

#include "sample/profile.h"

/*
 * The lowest density among the densest functions that make up cutoff millionths of all samples; 0
 * if there are none. False if memory runs out.
 */
PK_MUST_USE bool pk_profile_density(const struct pk_sample_profile *profile, int64_t cutoff,
                                    unsigned nthreads, double *density);

#endif
