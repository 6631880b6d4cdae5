/* count.h - adding the files of a spool to the output, and setting aside those that are bad. */
#ifndef PK_COLLECT_COUNT_H
#define PK_COLLECT_COUNT_H

#include "collect/collect.h"

/*
 * The caller holds the output's lock. Files that are still listed afterwards may be tried again at
 * once. *lacks_room tells whether the output's disk is the cause of a failure.
 */
struct pk_error *pk_count_spool(struct pk_collector *collector, const struct pk_intake *intake,
                                bool *lacks_room);

/* Sets collector->loss if another program has taken away what was committed. */
struct pk_error *pk_look_for_loss(struct pk_collector *collector);

#endif
