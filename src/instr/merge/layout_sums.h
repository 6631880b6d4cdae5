/*
 * layout_sums.h - the fast path: runs of one binary add up as flat arrays.
 *
 * Each thread keeps sums for each layout that it knows, and folds them into the per-function totals
 * when it forgets the layout. A bound on the largest sum proves that no addition can saturate; a
 * run that could is added record by record, which can name the function that overflows.
 */
#ifndef PK_INSTR_MERGE_LAYOUT_SUMS_H
#define PK_INSTR_MERGE_LAYOUT_SUMS_H

#include "instr/merge/totals.h"
#include "instr/raw/reader.h"

enum pk_sum_result { PK_SUM_ADDED, PK_SUM_DECLINED, PK_SUM_OUT_OF_MEMORY };

/* Declines a run, and adds nothing, if a sum could pass limit or the run has uniform counters. */
enum pk_sum_result pk_layout_sums_add(const struct pk_raw_run *run, struct pk_source source,
                                      uint64_t weight, uint64_t limit,
                                      const struct pk_kernels *kernels);

/* Moves the sums of a layout without value sites into the counters and bitmap of a raw file. */
void pk_layout_sums_drain(struct pk_known_layout *known, uint8_t *counters, uint8_t *bitmap);

/* Moves a layout's sums, if it has any, into the totals of nthreads. False if memory runs out. */
PK_MUST_USE bool pk_layout_sums_fold(struct pk_known_layout *known, struct pk_totals *totals,
                                     unsigned nthreads);

#endif
