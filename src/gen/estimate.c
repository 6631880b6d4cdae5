/*
 * estimate.c - ranges and calls from samples that have no branch records.
 *
 * All instructions of a basic block run equally often, so a block's samples are pooled and divided
 * by its length. That gives a count to the lines and probes that no sample fell on, and to calls.
 */
#include "gen/runs.h"

/* What one sample counts in a block of one instruction. Less would lose long blocks to rounding. */
enum { SAMPLE_WEIGHT = 16 };

struct estimate {
    const struct pk_code *code;
    bool *starts_block; /* for each instruction */
    struct pk_edge_table ranges, branches;
};

static void find_blocks(struct estimate *e, const struct pk_binary_function *function)
{
    for (const struct pk_code_range *range = function->ranges; range; range = range->next) {
        struct pk_span span = pk_span_of(e->code, range->start, range->end);
        e->starts_block[span.first] = e->starts_block[span.end] = true;
        for (uint32_t i = span.first; i < span.end; i++) {
            uint8_t flow = e->code->instructions[i].flow;
            if (flow != PK_FLOW_ON && flow != PK_FLOW_CALL)
                e->starts_block[i + 1] = e->starts_block[pk_target_of(e->code, i)] = true;
        }
    }
}

static void add_block(struct estimate *e, struct pk_span block, uint64_t nsamples)
{
    uint32_t length = block.end - block.first;
    pk_uint128 share = ((pk_uint128)nsamples * SAMPLE_WEIGHT + length - 1) / length;
    uint64_t count = (uint64_t)PK_MIN(share, UINT64_MAX);
    pk_edge_add(&e->ranges, 0, block.first, block.end - 1, count);
    for (uint32_t i = block.first; i < block.end; i++) {
        uint32_t target =
            e->code->instructions[i].flow >= PK_FLOW_JUMP ? pk_target_of(e->code, i) : PK_OUTSIDE;
        if (target != PK_OUTSIDE)
            pk_edge_add(&e->branches, 0, i, target, count);
    }
}

bool pk_estimate_runs(struct pk_runs *runs, const pk_edge_list *hits)
{
    const struct pk_binary *binary = runs->scopes->binary;
    struct estimate e = {&binary->code, calloc(binary->code.count + (size_t)1, sizeof(bool))};
    if (!e.starts_block)
        return false;
    for (size_t i = 0; i < hits->count; i++) {
        uint32_t instruction = hits->items[i].from;
        struct pk_binary_function *function = pk_function_of(binary, instruction);
        if (!function) {
            e.starts_block[instruction] = e.starts_block[instruction + 1] = true;
        } else if (!function->has_run) {
            function->has_run = true;
            find_blocks(&e, function);
        }
    }
    for (size_t i = 0; i < hits->count;) {
        struct pk_span block = {hits->items[i].from, hits->items[i].from + 1};
        while (!e.starts_block[block.first])
            block.first--;
        while (!e.starts_block[block.end])
            block.end++;
        uint64_t nsamples = 0;
        for (; i < hits->count && hits->items[i].from < block.end; i++)
            nsamples = pk_saturating_sum(nsamples, hits->items[i].count);
        add_block(&e, block, nsamples);
    }
    free(e.starts_block);
    bool ok = pk_edges_finish(&e.ranges, &runs->ranges);
    return pk_edges_finish(&e.branches, &runs->branches) && ok;
}
