#include "gen/estimate/estimate.h"

#include "base/threads.h"
#include "gen/estimate/calls.h"
#include "gen/estimate/rates.h"

/* The first rounds only drain the leaks, since there is nothing to learn from until then. */
enum { NFIRST_ROUNDS = 3, NROUNDS = 28 };

/* A block is taken not to have run if it has less than this count, and this share of the hottest.
 */
#define IDLE_COUNT 0.02
#define IDLE_SHARE 0.01

/* Between the 32 branch records of most processors. */
#define RANGES_PER_SAMPLE 31

struct estimate {
    const struct pk_binary *binary;
    const pk_edge_list *hits;
    pk_graph_list graphs;
    struct pk_call_graph calls;
    struct pk_rates rates;
    double scale;
};

static bool add_graph_for(struct estimate *e, uint32_t instruction)
{
    struct pk_binary_function *function = pk_function_of(e->binary, instruction);
    if (!function || function->has_run)
        return true;
    function->has_run = true;
    return PK_VEC_PUSH(&e->graphs, (struct pk_function_graph){.function = function});
}

static struct pk_error *error_unless(bool ok)
{
    return ok ? NULL : pk_error_nomem();
}

static struct pk_error *build(void *context, unsigned thread, size_t index)
{
    (void)thread;
    struct estimate *e = context;
    return error_unless(pk_build_graph(&e->graphs.items[index], e->binary, e->hits));
}

/* Completes the evidence of this round, follows it, and starts that of the next. */
static struct pk_error *improve(void *context, unsigned thread, size_t index)
{
    (void)thread;
    struct estimate *e = context;
    struct pk_function_graph *graph = &e->graphs.items[index];
    pk_weigh_blocks(&e->rates, graph);
    return error_unless(pk_improve_flow(&graph->flow) && pk_reset_evidence(graph));
}

static struct pk_error *reset(void *context, unsigned thread, size_t index)
{
    (void)thread;
    struct estimate *e = context;
    return error_unless(pk_reset_evidence(&e->graphs.items[index]));
}

/*
 * Scales the counts, after which 1 says only that code ran. Compilers take 0 for cold, so a block
 * gets that only if the rest of its function has enough samples to show that it is idle.
 */
static struct pk_error *finish(void *context, unsigned thread, size_t index)
{
    (void)thread;
    struct estimate *e = context;
    struct pk_function_graph *graph = &e->graphs.items[index];
    struct pk_flow_arc *arcs = graph->flow.arcs.items;
    graph->flow.arcs.count = graph->first_leak;
    double hottest = 0;
    for (size_t i = 0; i < graph->blocks.count; i++)
        hottest = PK_MAX(hottest, arcs[i].count);
    double idle = PK_MIN(IDLE_COUNT, IDLE_SHARE * hottest);
    for (size_t i = 0; i < graph->flow.arcs.count; i++) {
        arcs[i].count = arcs[i].count < idle ? 0 : arcs[i].count * e->scale;
        if (i < graph->blocks.count && graph->blocks.items[i].nsamples > 0)
            arcs[i].count = PK_MAX(arcs[i].count, 1);
    }
    return error_unless(pk_connect_flow(&graph->flow));
}

static bool for_each_graph(struct estimate *e, struct pk_error *(*work)(void *, unsigned, size_t))
{
    struct pk_error *err = pk_for_each(e->binary->options.nthreads, e->graphs.count, work, e);
    pk_error_free(err);
    return !err;
}

static double count_taken_branches(const struct pk_code *code,
                                   const struct pk_function_graph *graph)
{
    const struct pk_flow_arc *arcs = graph->flow.arcs.items;
    double count = 0;
    for (size_t b = 0; b < graph->blocks.count; b++) {
        struct pk_span span = graph->blocks.items[b].span;
        for (uint32_t i = span.first; i < span.end; i++)
            count += code->instructions[i].flow > PK_FLOW_CONDITIONAL ? arcs[b].count : 0;
    }
    /* The second of two arcs from the tail of a block is the jump of a conditional branch. */
    for (size_t i = graph->blocks.count + 1; i < graph->first_leak; i++)
        if (arcs[i].from == arcs[i - 1].from && arcs[i].from && arcs[i].from % 2 == 0)
            count += arcs[i].count;
    return count;
}

/*
 * A timer's sample is one instruction, and one with branch records is 31 ranges, each of which ends
 * at a taken branch. So that neither drowns the other in a merge, this gives as many ranges to
 * each.
 */
static double find_scale(const struct estimate *e)
{
    double nsamples = 0;
    double ntaken = 0;
    for (size_t g = 0; g < e->graphs.count; g++) {
        const struct pk_function_graph *graph = &e->graphs.items[g];
        ntaken += count_taken_branches(&e->binary->code, graph);
        for (size_t i = 0; i < graph->blocks.count; i++)
            nsamples += graph->blocks.items[i].nsamples;
    }
    /* Code that seems never to branch would have no scale. It may branch once in 1,024 steps. */
    return nsamples > 0 ? RANGES_PER_SAMPLE * nsamples / PK_MAX(ntaken, nsamples / 1024) : 0;
}

static bool solve(struct estimate *e)
{
    pk_rates_init(&e->rates);
    bool ok = for_each_graph(e, reset);
    for (int round = 0; ok && round < NROUNDS; round++) {
        if (round >= NFIRST_ROUNDS) {
            pk_learn_rates(&e->rates, &e->graphs);
            pk_weigh_calls(&e->calls, &e->rates);
        }
        ok = for_each_graph(e, improve);
    }
    e->scale = find_scale(e);
    return ok && for_each_graph(e, finish);
}

static bool list_ranges(const pk_graph_list *graphs, pk_edge_list *ranges)
{
    struct pk_edge_table table = {0};
    for (size_t g = 0; g < graphs->count; g++) {
        const struct pk_function_graph *graph = &graphs->items[g];
        for (size_t i = 0; i < graph->blocks.count; i++) {
            struct pk_span span = graph->blocks.items[i].span;
            uint64_t count = pk_whole_count(graph->flow.arcs.items[i].count);
            if (count)
                pk_edge_add(&table, 0, span.first, span.end - 1, count);
        }
    }
    return pk_edges_finish(&table, ranges);
}

bool pk_estimate(const struct pk_binary *binary, const pk_edge_list *hits,
                 const pk_edge_list *callers, pk_edge_list *ranges, pk_edge_list *branches)
{
    struct estimate e = {.binary = binary, .hits = hits};
    bool ok = true;
    for (size_t i = 0; ok && i < hits->count; i++)
        ok = add_graph_for(&e, hits->items[i].group);
    ok = ok && for_each_graph(&e, build);
    ok = ok && pk_link_graphs(&e.calls, &e.graphs, binary, callers);
    ok = ok && solve(&e);
    ok = ok && list_ranges(&e.graphs, ranges);
    struct pk_edge_table calls = {0};
    ok = ok && pk_count_calls(&e.calls, &e.graphs, &calls);
    ok = pk_edges_finish(&calls, branches) && ok;
    for (size_t i = 0; i < e.graphs.count; i++)
        pk_function_graph_free(&e.graphs.items[i]);
    free(e.graphs.items);
    pk_call_graph_free(&e.calls);
    return ok;
}
