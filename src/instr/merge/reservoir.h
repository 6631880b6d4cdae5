/*
 * reservoir.h - a bounded sample of temporal traces.
 *
 * It draws the same random numbers as LLVM, so the same inputs in the same order keep the same
 * traces.
 */
#ifndef PK_INSTR_MERGE_RESERVOIR_H
#define PK_INSTR_MERGE_RESERVOIR_H

#include "base/llvm/random.h"
#include "instr/profile.h"

/* Set the two limits; the rest starts zero. */
struct pk_reservoir {
    uint64_t capacity, max_trace_length;
    struct pk_traces kept;
    struct pk_twister twister;
};

/* Takes the traces that it wants out of offered. False if memory runs out. */
PK_MUST_USE bool pk_reservoir_offer(struct pk_reservoir *reservoir, struct pk_traces *offered);

#endif
