/*
 * salvage.h - mending raw files that were cut short, in memory, before a merge.
 *
 * A part holds its records, counters, bitmaps, names and values, in that order. If its records are
 * whole, they show which other input is a run of the same binary, and that one has the names. Then
 * each function whose counters lie before the cut can count. Nothing is guessed.
 */
#ifndef PK_INSTR_MERGE_SALVAGE_H
#define PK_INSTR_MERGE_SALVAGE_H

#include "input/inputs.h"
#include "instr/raw/correlator.h"

/*
 * Preloads a sound file in place of each damaged one that has anything whole, and tells the
 * listener what was saved and lost. correlator may be NULL.
 */
struct pk_error *pk_salvage(struct pk_inputs *inputs, struct pk_correlator *correlator,
                            const struct pk_listener *listener);

#endif
