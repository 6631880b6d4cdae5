/*
 * schedule.h - handing the inputs of a merge to threads.
 *
 * Runs of one binary have nearly equal sizes, and a thread is fastest on a binary that it has just
 * seen. So inputs are grouped by size and handed out in batches.
 */
#ifndef PK_INPUT_SCHEDULE_H
#define PK_INPUT_SCHEDULE_H

#include <stdatomic.h>

#include "base/sort.h"
#include "input/inputs.h"

/* An input moves at most this far from its turn, which bounds what waits for in-order steps. */
enum { PK_SCHEDULE_WINDOW = 2048 };

struct pk_schedule {
    struct pk_keyed *order; /* number is an index into the inputs */
    size_t count;
    unsigned nthreads;
    atomic_size_t next;
};

/* A thread's current batch. Starts zeroed. */
struct pk_batch {
    size_t next, end;
};

/* With wanted 0, a number that suits the machine and the size of the inputs. */
unsigned pk_threads_for_bytes(const struct pk_inputs *inputs, unsigned wanted);

/* The same, but no more than there are inputs, or than can have one open. */
unsigned pk_threads_for(const struct pk_inputs *inputs, unsigned wanted);

/* How many of nthreads, each holding so much, take about twice the memory of one. At least two. */
unsigned pk_threads_within(unsigned nthreads, uint64_t largest_nbytes, uint64_t held_nbytes);

uint64_t pk_nspare_descriptors(void);

/* As pk_threads_for(), for threads that each hold a whole input. */
unsigned pk_threads_for_whole(const struct pk_inputs *inputs, unsigned wanted);

/* nthreads is as wanted above. */
PK_MUST_USE bool pk_schedule_init(struct pk_schedule *schedule, const struct pk_inputs *inputs,
                                  unsigned nthreads);
void pk_schedule_free(struct pk_schedule *schedule);

/* Gives the calling thread its next input. False when none is left. */
bool pk_schedule_take(struct pk_schedule *schedule, struct pk_batch *batch, size_t *input);

#endif
