/*
 * slices.h - adding large indexed files a slice of their hash tables at a time.
 *
 * An indexed file lists its functions by the MD5 of their names. So the first hundredth of one
 * shard has the same functions as the first hundredth of the next. A thread adds that slice of many
 * files in a row, in its own cache (slice_sums.h), and no other thread wants those functions.
 * It holds only one slice at a time, and even one file keeps every core busy.
 *
 * A file is then counted before it has been checked to its end. If one turns out to be damaged, or
 * merely unusual, all is taken back and done again without it. A worker reads that file whole, and
 * says what is wrong with it.
 */
#ifndef PK_INSTR_MERGE_SLICES_H
#define PK_INSTR_MERGE_SLICES_H

#include "instr/merge/job.h"

/* Must come first, while the totals are empty. False if memory runs out. */
PK_MUST_USE bool pk_add_in_slices(struct pk_merge_job *job);

#endif
