/*
 * match.h - which function of a new build each function of an old one became.
 *
 * It goes in rounds, from the surest evidence to the weakest. A round gives each function that is
 * still alone a key, and pairs those that are alone with their key on both sides. Where the key
 * proves little, their lines must agree as well. Between rounds, calls pass the pairing on: if two
 * partners call strangers from the same place, those are partners too. That tells the instances of
 * a template apart, which share their source.
 */
#ifndef PK_ANALYSIS_STALE_MATCH_H
#define PK_ANALYSIS_STALE_MATCH_H

#include "analysis/stale/files.h"

/* Sets the partners. The files must have been related. False if memory runs out. */
PK_MUST_USE bool pk_match_builds(struct pk_build builds[PK_NSIDES], unsigned nthreads);

#endif
