/*
 * rates.c - a robust regression, by weights that are worked out anew from each round's counts.
 *
 * An instruction's own rate strays far from that of its kind, and more samples do not cure that. So
 * its weight levels off by the variance of its kind, as for a negative binomial distribution. An
 * instruction that waits for memory has a rate hundreds of times the usual, so samples far above
 * what is expected are left out.
 */
#include "gen/estimate/rates.h"

#define USUAL_VARIANCE 2.0

/* The instructions of a block stray together, so all of them are worth no more than this. */
#define MAX_BLOCK_WEIGHT 8

#define MAX_EXCESS 16   /* times what is expected */
#define CHANCE_EXCESS 3 /* samples on top of that */

/* How much it takes to move a rate from 1, and a variance from the usual. */
#define RATE_PRIOR 2
#define VARIANCE_PRIOR 2

/* Blocks with less have too few samples to learn from. */
#define MIN_TELLING_COUNT 0.5

struct fit {
    double rate, of_kind; /* the second is the part that its predecessor explains */
    double expected, nsamples, weight;
};

static struct fit fit_of(const struct pk_rates *rates, const struct pk_basic_block *block,
                         double count, size_t index)
{
    const struct pk_sampled_instruction *instruction = &block->instructions[index];
    struct fit fit;
    fit.of_kind = rates->after[instruction->predecessor];
    fit.rate = fit.of_kind;
    if (index == 0) {
        fit.of_kind *= 1 - block->jump_share;
        fit.rate = fit.of_kind + block->jump_share * rates->after[PK_AFTER_BRANCH];
    }
    if (index < PK_COUNT_OF(rates->of_surprise))
        fit.rate += rates->of_surprise[index] * block->surprise;
    fit.expected = fit.rate * count;
    fit.nsamples = PK_MIN(instruction->nsamples, MAX_EXCESS * fit.expected + CHANCE_EXCESS);
    fit.weight = 1 / (1 + fit.expected * rates->variance[instruction->predecessor]);
    return fit;
}

void pk_rates_init(struct pk_rates *rates)
{
    for (size_t i = 0; i < PK_NPREDECESSORS; i++) {
        rates->after[i] = 1;
        rates->variance[i] = USUAL_VARIANCE;
    }
    rates->of_surprise[0] = rates->of_surprise[1] = 1;
}

static void add_to_ratio(struct pk_rate_ratio *ratio, struct fit fit, double share)
{
    ratio->above += share * fit.weight * fit.nsamples;
    ratio->below += share * fit.weight * fit.expected;
}

/* Only the rates' proportions can be known. Their level stays, or it would drift without end. */
static void correct(double *rates, const struct pk_rate_ratio *ratios, size_t count,
                    struct pk_rate_ratio all)
{
    double level = (all.above + RATE_PRIOR) / (all.below + RATE_PRIOR);
    for (size_t i = 0; i < count; i++)
        rates[i] =
            (ratios[i].above / level + RATE_PRIOR) / (ratios[i].below / rates[i] + RATE_PRIOR);
}

static void add_residuals(struct pk_residuals *sums, const struct pk_rates *rates,
                          const struct pk_basic_block *block, double count)
{
    for (size_t i = 0; i < block->span.end - block->span.first; i++) {
        const struct pk_sampled_instruction *instruction = &block->instructions[i];
        struct fit fit = fit_of(rates, block, count, i);
        double share = fit.of_kind / fit.rate;
        add_to_ratio(&sums->all, fit, 1);
        add_to_ratio(&sums->after[instruction->predecessor], fit, share);
        if (i < PK_COUNT_OF(sums->of_surprise))
            add_to_ratio(&sums->of_surprise[i], fit,
                         rates->of_surprise[i] * block->surprise / fit.rate);
        /* Chance alone gives a variance of what is expected, and hides the rest if that is low. */
        double error = fit.nsamples - fit.expected;
        double scale = (fit.expected + CHANCE_EXCESS) * (fit.expected + CHANCE_EXCESS);
        sums->variance[instruction->predecessor].above += (error * error - fit.expected) / scale;
        sums->variance[instruction->predecessor].below += fit.expected * fit.expected / scale;
    }
}

void pk_add_residuals(struct pk_residuals *sums, const struct pk_rates *rates,
                      const struct pk_function_graph *graph)
{
    for (size_t i = 0; i < graph->blocks.count; i++)
        if (graph->flow.arcs.items[i].count > MIN_TELLING_COUNT)
            add_residuals(sums, rates, &graph->blocks.items[i], graph->flow.arcs.items[i].count);
}

static void add_ratios(struct pk_rate_ratio *sums, const struct pk_rate_ratio *ratios, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        sums[i].above += ratios[i].above;
        sums[i].below += ratios[i].below;
    }
}

void pk_learn_rates(struct pk_rates *rates, const struct pk_residuals *parts, size_t nparts)
{
    struct pk_residuals sums = {0};
    for (size_t i = 0; i < nparts; i++) {
        add_ratios(sums.after, parts[i].after, PK_COUNT_OF(sums.after));
        add_ratios(sums.of_surprise, parts[i].of_surprise, PK_COUNT_OF(sums.of_surprise));
        add_ratios(&sums.all, &parts[i].all, 1);
        add_ratios(sums.variance, parts[i].variance, PK_COUNT_OF(sums.variance));
    }
    correct(rates->after, sums.after, PK_NPREDECESSORS, sums.all);
    correct(rates->of_surprise, sums.of_surprise, PK_COUNT_OF(rates->of_surprise), sums.all);
    for (size_t i = 0; i < PK_NPREDECESSORS; i++) {
        double variance = (sums.variance[i].above + VARIANCE_PRIOR * USUAL_VARIANCE) /
                          (sums.variance[i].below + VARIANCE_PRIOR);
        rates->variance[i] = PK_MAX(variance, 0);
    }
}

void pk_weigh_blocks(const struct pk_rates *rates, struct pk_function_graph *graph)
{
    for (size_t b = 0; b < graph->blocks.count; b++) {
        const struct pk_basic_block *block = &graph->blocks.items[b];
        struct pk_flow_arc *arc = &graph->flow.arcs.items[b];
        double exposure = 0;
        double nsamples = 0;
        for (size_t i = 0; i < block->span.end - block->span.first; i++) {
            struct fit fit = fit_of(rates, block, arc->count, i);
            exposure += fit.weight * fit.rate;
            nsamples += fit.weight * fit.nsamples;
        }
        double weight = 1 / (1 + exposure * arc->count / MAX_BLOCK_WEIGHT);
        arc->exposure += weight * exposure;
        arc->nsamples += weight * nsamples;
    }
}
