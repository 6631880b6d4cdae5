/*
 * rates.h - what the samples of each instruction say of its count.
 *
 * A timer counts time, not runs. Its interrupt waits for the instruction in hand, so the sample
 * names the next one: that after a load gets many, and a branch that is fused with its comparison
 * gets none. A branch that is hard to predict adds to the first two instructions after it.
 *
 * These *rates* differ from one processor to the next, so they are learned from the recording.
 * That is possible because the instructions of a block all have the same count.
 */
#ifndef PK_GEN_ESTIMATE_RATES_H
#define PK_GEN_ESTIMATE_RATES_H

#include "gen/estimate/graph.h"

/* A rate is the samples that an instruction gets for each unit of its count. */
struct pk_rates {
    double after[PK_NPREDECESSORS];
    double of_surprise[2]; /* is added, at a block's first instructions */
    /* Of the rates of single instructions, as multiples of that for their predecessor. */
    double variance[PK_NPREDECESSORS];
};

/* All instructions are alike. */
void pk_rates_init(struct pk_rates *rates);

struct pk_rate_ratio {
    double above, below;
};

/*
 * How the samples of some functions differ from what the rates and counts predict. Zeroed at first.
 */
struct pk_residuals {
    struct pk_rate_ratio after[PK_NPREDECESSORS], of_surprise[2];
    struct pk_rate_ratio all, variance[PK_NPREDECESSORS];
};

void pk_add_residuals(struct pk_residuals *sums, const struct pk_rates *rates,
                      const struct pk_function_graph *graph);

/* Brings the rates closer to what the counts imply. The parts are added in their order. */
void pk_learn_rates(struct pk_rates *rates, const struct pk_residuals *parts, size_t nparts);

/* Adds the evidence of each block's own samples to its arc. */
void pk_weigh_blocks(const struct pk_rates *rates, struct pk_function_graph *graph);

#endif
