/*
 * calls.c - in two parts: finding who calls whom, and making their counts agree.
 *
 * Each function's flow is solved alone, so agreement takes several rounds. In each, a callee's
 * entry and its calls are pulled toward the mean of what they say.
 */
#include "gen/estimate/calls.h"

#include "base/threads.h"

/* The evidence, in samples, that entries equal calls. More would take more rounds. */
#define AGREEMENT 10

/* Samples that a call would have left in a callee that has none, for each unit of its count. */
#define CALLEE_EXPOSURE 8

/* So many samples that show their caller count as much as the callers' own counts. */
#define CALLER_PRIOR 3

/* Direct calls that explain this share of the entries are as likely as not to be all. */
#define DOUBTFUL_SHARE 0.17

/* The most, in samples, that all the sightings of one caller are worth. */
#define MAX_SIGHTINGS_WEIGHT 6

enum { RANGE_NCALLS = 2048 }; /* for a thread at a time */

struct linker {
    struct pk_call_graph *calls;
    const struct pk_binary *binary;
    struct pk_map graphs;      /* by function */
    struct pk_map jumps;       /* by jump_key(): the first port */
    struct pk_map ambiguous;   /* the same, where a function has several indirect jumps */
    struct pk_edge_table seen; /* to, from, and how often */
    pk_edge_list links;        /* those, and all direct calls */
};

static uint64_t jump_key(const struct pk_function_graph *graph, uint32_t target)
{
    return (uint64_t)graph->function->number << 32 | target;
}

static bool index_jump(struct linker *l, const struct pk_function_graph *graph,
                       const struct pk_port *call)
{

    uint64_t key = jump_key(graph, call->target);
    bool is_ambiguous = !call->target && pk_map_get(&l->jumps, key);
    return pk_map_add(is_ambiguous ? &l->ambiguous : &l->jumps, key, call);
}

static bool index_graph(struct linker *l, const struct pk_function_graph *graph)
{
    bool ok = pk_map_add(&l->graphs, (uintptr_t)graph->function, graph);
    for (size_t i = 0; ok && i < graph->entries.count; i++) {
        const struct pk_port *entry = &graph->entries.items[i];
        struct pk_callee callee = {.entry = &graph->flow.arcs.items[entry->arc]};
        callee.block = &graph->blocks.items[callee.entry->to / 2];
        const struct pk_callee *kept = pk_arena_copy(&l->calls->arena, &callee, 1, sizeof callee);
        ok = kept && pk_map_add(&l->calls->callees, entry->instruction, kept);
    }
    for (size_t i = 0; ok && i < graph->calls.count; i++)
        if (graph->calls.items[i].is_jump)
            ok = index_jump(l, graph, &graph->calls.items[i]);
    return ok;
}

static const struct pk_function_graph *graph_at(const struct linker *l, uint32_t instruction)
{
    return pk_map_get(&l->graphs, (uintptr_t)pk_function_of(l->binary, instruction));
}

/* The entry of the function, if its return address is in plain view at this instruction. */
static uint32_t entry_seen_at(const struct linker *l, uint32_t instruction)
{
    if (pk_map_get(&l->calls->callees, instruction))
        return instruction;
    const struct pk_function_graph *graph = graph_at(l, instruction);
    if (!graph || graph->entries.count != 1 ||
        l->binary->code.instructions[instruction].flow != PK_FLOW_RETURN)
        return PK_OUTSIDE;
    return graph->entries.items[0].instruction;
}

/* The function's first jump to the target or, given PK_OUTSIDE, its only indirect jump. */
static uint32_t find_jump(const struct linker *l, uint32_t function, uint32_t target)
{
    const struct pk_function_graph *graph = graph_at(l, function);
    if (!graph || pk_map_get(&l->ambiguous, jump_key(graph, target)))
        return PK_OUTSIDE;
    const struct pk_port *jump = pk_map_get(&l->jumps, jump_key(graph, target));
    return jump ? jump->instruction : PK_OUTSIDE;
}

/*
 * A tail call leaves the return address of the call before it. So if the call that was seen leads
 * to a function that jumps to the callee, that jump is the caller. seen has all its callees.
 */
static uint32_t last_caller(const struct linker *l, struct pk_edge_slice seen, uint32_t callee)
{
    enum { MAX_TRIES = 64 };
    uint32_t call = seen.items[0].group;
    uint32_t target = call ? pk_target_of(&l->binary->code, call) : PK_OUTSIDE;
    if (!call || target == callee)
        return call;
    if (target) {
        uint32_t jump = find_jump(l, target, callee);
        return jump ? jump : find_jump(l, target, PK_OUTSIDE);
    }
    for (size_t i = 0; i < PK_MIN(seen.count, MAX_TRIES); i++) {
        uint32_t jump = find_jump(l, seen.items[i].from, callee);
        if (jump)
            return jump;
    }
    return call;
}

static bool add_seen_calls(struct linker *l, const pk_edge_list *callers)
{
    struct pk_edge_table table = {0};
    for (size_t i = 0; i < callers->count; i++) {
        const struct pk_edge *caller = &callers->items[i];
        uint32_t entry = entry_seen_at(l, caller->to);
        if (entry && caller->count)
            pk_edge_add(&table, caller->from, entry, 0, caller->count);
    }
    pk_edge_list all = {0};
    bool ok = pk_edges_finish(&table, &all);
    for (size_t next = 0; next < all.count;) {
        struct pk_edge_slice seen = pk_edges_in(&all, all.items[next].group, &next);
        for (const struct pk_edge *edge = seen.items; edge < seen.items + seen.count; edge++)
            pk_edge_add(&l->seen, edge->from, last_caller(l, seen, edge->from), 0, edge->count);
    }
    free(all.items);
    return ok;
}

static bool list_direct_calls(const void *context, const struct pk_function_graph *graph,
                              pk_edge_list *links)
{
    const struct linker *l = context;
    for (size_t i = 0; i < graph->calls.count; i++) {
        const struct pk_port *call = &graph->calls.items[i];
        if (pk_function_of(l->binary, call->target) &&
            !PK_VEC_PUSH(links, (struct pk_edge){.group = call->target,
                                                 .from = call->instruction,
                                                 .is_used = true}))
            return false;
    }
    return true;
}

static int compare_to_port(const void *instruction, const void *port)
{
    return PK_COMPARE(*(const uint32_t *)instruction, ((const struct pk_port *)port)->instruction);
}

static struct pk_estimated_call call_for(const struct linker *l, const struct pk_edge *link)
{
    struct pk_estimated_call call = {
        .from = link->from, .to = link->group, .nseen = (double)link->count};
    const struct pk_function_graph *graph = graph_at(l, call.from);
    struct pk_port *port = graph && graph->calls.count
                               ? bsearch(&call.from, graph->calls.items, graph->calls.count,
                                         sizeof *port, compare_to_port)
                               : NULL;
    if (port) {
        call.port = port;
        call.arc = &graph->flow.arcs.items[port->arc];
        call.is_direct = port->target != PK_OUTSIDE;
        call.is_jump = port->is_jump;
    }
    return call;
}

static struct pk_error *make_calls(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct linker *l = context;
    for (size_t i = range.start; i < range.end; i++)
        l->calls->calls.items[i] = call_for(l, &l->links.items[i]);
    return NULL;
}

bool pk_link_graphs(struct pk_call_graph *calls, const pk_graph_list *graphs,
                    const struct pk_binary *binary, const pk_edge_list *callers)
{
    struct linker l = {.calls = calls, .binary = binary};
    bool ok = true;
    for (size_t i = 0; ok && i < graphs->count; i++)
        ok = index_graph(&l, &graphs->items[i]);
    ok = ok && add_seen_calls(&l, callers);
    const struct pk_edge_array seen = {.items = l.seen.slots, .count = l.seen.nslots};
    ok = ok && !l.seen.out_of_memory &&
         pk_gather_from_graphs(graphs, list_direct_calls, &l, seen, binary->options.nthreads,
                               &l.links);
    pk_edge_table_free(&l.seen);
    ok = ok && PK_VEC_RESERVE(&calls->calls, l.links.count + 1);
    if (ok) {
        calls->calls.count = l.links.count;
        pk_for_ranges(binary->options.nthreads, calls->calls.count, RANGE_NCALLS, make_calls, &l);
    }
    for (size_t i = 0; ok && i < calls->calls.count; i++) {
        const struct pk_estimated_call *call = &calls->calls.items[i];
        if (call->port && !call->is_direct)
            ok = PK_VEC_PUSH(&calls->indirect, call);
    }
    free(l.links.items);
    pk_map_free(&l.graphs);
    pk_map_free(&l.jumps);
    pk_map_free(&l.ambiguous);
    return ok;
}

void pk_call_graph_free(struct pk_call_graph *calls)
{
    free(calls->calls.items);
    free((void *)calls->indirect.items);

    pk_map_free(&calls->callees);
    pk_arena_free(&calls->arena);
}

/*
 * Without samples that show it, the share of a function's entries that direct calls make. If they
 * come near to all, they probably are all. Otherwise pointers make up the rest.
 */
static double likely_share(double ncalls, double nentries)
{
    double share = PK_MIN(ncalls / nentries, 1);
    double trust = share * share / (share * share + DOUBTFUL_SHARE * DOUBTFUL_SHARE);
    return share + trust * (1 - share);
}

/* Sums over the calls to one function. */
struct callers {
    double direct, direct_jumps; /* counts */
    double nseen, nseen_direct, nseen_direct_jumps;
};

/* jump_factor makes up for the fewer samples that an entry gets after a jump than after a call. */
static double nseen_of(const struct pk_estimated_call *call, double jump_factor)
{
    return call->is_jump ? call->nseen * jump_factor : call->nseen;
}

static struct callers sum_callers(const struct pk_estimated_call *calls, size_t ncalls,
                                  double jump_factor)
{
    struct callers sums = {0};
    for (const struct pk_estimated_call *call = calls; call < calls + ncalls; call++) {
        double nseen = nseen_of(call, jump_factor);
        sums.nseen += nseen;
        if (!call->is_direct)
            continue;
        sums.direct += call->arc->count;
        sums.nseen_direct += nseen;
        if (call->is_jump) {
            sums.direct_jumps += call->arc->count;
            sums.nseen_direct_jumps += nseen;
        }
    }
    return sums;
}

/*
 * What the samples that showed this caller are worth, against those that its count would have got.
 */
static double weight_of_sightings(const struct pk_estimated_call *call, double rate)
{
    return rate * call->count / (1 + rate * call->arc->count / MAX_SIGHTINGS_WEIGHT);
}

static void weigh_callee(const struct pk_callee *callee, struct pk_estimated_call *calls,
                         size_t ncalls, double jump_factor)
{
    struct callers all = sum_callers(calls, ncalls, jump_factor);
    double assumed = CALLER_PRIOR * likely_share(all.direct, callee->entry->count);
    double direct_share = (all.nseen_direct + assumed) / (all.nseen + CALLER_PRIOR);
    double nentries = (callee->entry->count + all.direct) / (1 + direct_share);
    pk_pull_arc(callee->entry, nentries, AGREEMENT * direct_share);

    callee->block->jump_share = 0;
    for (struct pk_estimated_call *call = calls; call < calls + ncalls; call++) {
        double evidence = nseen_of(call, jump_factor);
        if (call->is_direct && call->is_jump) /* samples do not tell these apart */
            evidence = all.nseen_direct_jumps * call->arc->count / all.direct_jumps;
        if (call->is_direct)
            evidence += assumed * call->arc->count / all.direct;
        double share = evidence / (all.nseen + CALLER_PRIOR);
        call->count = nentries * share;
        if (call->is_jump)
            callee->block->jump_share += share;
        if (call->is_direct) {
            double rate = all.nseen / nentries / (call->is_jump ? jump_factor : 1);
            call->port->nsamples = AGREEMENT * share + weight_of_sightings(call, rate);
            call->port->exposure = call->port->nsamples / call->count;
        }
    }
}

/* An indirect call may also go to targets that were not seen, so it is only ever raised. Its
 * choice of a target can be a surprise, like that of a branch. */
static void weigh_indirect_calls(const struct pk_call_graph *calls)
{
    const struct pk_estimated_call **items = calls->indirect.items;
    for (size_t i = 0; i < calls->indirect.count; i++)
        items[i]->port->ncalls = 0;
    for (size_t i = 0; i < calls->indirect.count; i++)
        items[i]->port->ncalls += items[i]->count;
    for (size_t i = 0; i < calls->indirect.count; i++) {
        const struct pk_estimated_call *call = items[i];
        double share = call->count / call->port->ncalls;
        if (call->port->ncalls > call->arc->count)
            pk_pull_arc(call->arc, call->port->ncalls,
                        PK_MIN(call->nseen, MAX_SIGHTINGS_WEIGHT * share));
        const struct pk_callee *callee = pk_map_get(&calls->callees, call->to);
        callee->block->surprise += (1 - share) * PK_MIN(call->count / callee->entry->count, 1);
    }
}

struct callee_loop {
    const struct pk_call_graph *calls;
    /* callee is NULL if it has no graph. */
    void (*visit)(const struct callee_loop *loop, struct pk_callee *callee, size_t first,
                  size_t end);
    double jump_factor;
    struct pk_edge *branches; /* for each call */
};

/* Those whose first call is in the range. */
static struct pk_error *visit_callees(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct callee_loop *loop = context;
    const struct pk_estimated_call *items = loop->calls->calls.items;
    size_t first = range.start;
    while (first && first < range.end && items[first].to == items[first - 1].to)
        first++;
    for (size_t end = first; first < range.end; first = end) {
        while (end < loop->calls->calls.count && items[end].to == items[first].to)
            end++;
        loop->visit(loop, (struct pk_callee *)pk_map_get(&loop->calls->callees, items[first].to),
                    first, end);
    }
    return NULL;
}

static void weigh_calls_to(const struct callee_loop *loop, struct pk_callee *callee, size_t first,
                           size_t end)
{
    struct pk_estimated_call *items = loop->calls->calls.items;
    if (callee)
        weigh_callee(callee, items + first, end - first, loop->jump_factor);
    for (size_t i = first; !callee && i < end; i++)
        items[i].port->exposure = CALLEE_EXPOSURE;
}

void pk_weigh_calls(struct pk_call_graph *calls, const struct pk_rates *rates, unsigned nthreads)
{
    double at_return = rates->after[PK_OP_POP];
    struct callee_loop loop = {.calls = calls,
                               .visit = weigh_calls_to,
                               .jump_factor = (rates->after[PK_AFTER_CALL] + at_return) /
                                              (rates->after[PK_AFTER_BRANCH] + at_return)};
    pk_for_ranges(nthreads, calls->calls.count, RANGE_NCALLS, visit_callees, &loop);
    weigh_indirect_calls(calls);
}

void pk_take_call_evidence(struct pk_function_graph *graph)
{
    for (size_t i = 0; i < graph->calls.count; i++) {
        const struct pk_port *port = &graph->calls.items[i];
        graph->flow.arcs.items[port->arc].exposure += port->exposure;
        graph->flow.arcs.items[port->arc].nsamples += port->nsamples;
    }
}

static void count_calls_to(const struct callee_loop *loop, struct pk_callee *callee, size_t first,
                           size_t end)
{
    for (size_t i = first; i < end; i++) {
        const struct pk_estimated_call *call = &loop->calls->calls.items[i];
        if (!call->arc)
            continue;
        double share = call->is_direct ? 1 : call->count / call->port->ncalls;
        uint64_t count = pk_whole_count(share * call->arc->count);
        loop->branches[i] = (struct pk_edge){
            .from = call->from, .to = call->to, .is_used = count > 0, .count = count};
        if (callee)
            callee->ncounted = pk_saturating_sum(callee->ncounted, count);
    }
}

static bool list_other_entries(const void *context, const struct pk_function_graph *graph,
                               pk_edge_list *branches)
{
    const struct pk_call_graph *calls = context;
    for (size_t i = 0; i < graph->entries.count; i++) {
        uint32_t entry = graph->entries.items[i].instruction;
        const struct pk_callee *callee = pk_map_get(&calls->callees, entry);
        uint64_t count = pk_whole_count(callee->entry->count);
        if (count > callee->ncounted &&
            !PK_VEC_PUSH(branches, (struct pk_edge){.from = PK_OUTSIDE,
                                                    .to = entry,
                                                    .is_used = true,
                                                    .count = count - callee->ncounted}))
            return false;
    }
    return true;
}

bool pk_count_calls(struct pk_call_graph *calls, const pk_graph_list *graphs, unsigned nthreads,
                    pk_edge_list *branches)
{
    struct callee_loop loop = {.calls = calls,
                               .visit = count_calls_to,
                               .branches = calloc(calls->calls.count + 1, sizeof *loop.branches)};
    if (!loop.branches)
        return false;
    pk_for_ranges(nthreads, calls->calls.count, RANGE_NCALLS, visit_callees, &loop);
    const struct pk_edge_array known = {.items = loop.branches, .count = calls->calls.count};
    bool ok = pk_gather_from_graphs(graphs, list_other_entries, calls, known, nthreads, branches);
    free(loop.branches);
    return ok;
}
