/*
 * rivals.h - samples of one function that differ in checksum, and so come from different code.
 *
 * Only one checksum can stay, and it should be the one with the most samples in the whole merge,
 * whichever input came first. So until the merge ends, the others add up as hidden inlinees of the
 * samples that came first.
 */
#ifndef PK_SAMPLE_RIVALS_H
#define PK_SAMPLE_RIVALS_H

#include "sample/tree.h"

/* The samples with another checksum that wait beside these. NULL if memory runs out. */
struct pk_samples *pk_rival(struct pk_samples *samples, uint64_t checksum, struct pk_arena *arena);

/* Leaves only the winners below root. Returns the number of places that lost samples. */
size_t pk_settle_rivals(struct pk_node *root);

#endif
