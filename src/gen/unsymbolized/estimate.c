/*
 * estimate.c - ranges and calls from samples that have no branch records.
 *
 * All instructions of a basic block run equally often, so a block's samples are pooled and the
 * flow between blocks evens out their counts (flow.h). That gives a count to the lines and probes
 * that no sample fell on, and to direct calls.
 *
 * A timer's sample is one instruction, and one with branch records is 31 ranges of any length. So
 * that neither drowns the other in a merge, the counts are scaled to as many ranges for each
 * sample.
 */
#include "gen/unsymbolized/flow.h"
#include "gen/unsymbolized/unsymbolized.h"

/* What one sample counts in a block of one instruction. It is large, so that 1 can mean "ran". */
#define SAMPLE_WEIGHT 256

/* Between the 32 branch records of most processors. */
#define RANGES_PER_SAMPLE 31

struct estimate {
    const struct pk_binary *binary;
    const struct pk_code *code;
    const pk_edge_list *hits; /* by instruction */
    bool *starts_block;       /* for each instruction */
    struct pk_edge_table ranges, branches;
    struct pk_edge_table entries, calls; /* to each instruction, which is their from */
    double nsamples, ntaken;             /* a range ends at each branch that is taken */

    /* Of the current function: */
    const struct pk_binary_function *function;
    PK_VEC(struct pk_span) blocks; /* in order, as are the first arcs of the graph */
    PK_VEC(bool) is_reached;       /* for each node */
    struct pk_flow_graph graph;
};

static bool is_ours(const struct estimate *e, uint32_t instruction)
{
    return instruction < e->code->count && pk_function_of(e->binary, instruction) == e->function;
}

static int compare_spans(const void *left, const void *right)
{
    const struct pk_span *a = left;
    const struct pk_span *b = right;
    return a->end <= b->first ? -1 : b->end <= a->first;
}

/* Copies of a function that the linker folded repeat its range, which only one of them holds. */
static struct pk_span span_held_by(const struct estimate *e, const struct pk_code_range *range)
{
    struct pk_span span = {pk_instruction_from(e->code, range->start)};
    for (span.end = span.first;
         span.end < e->code->count && pk_range_of(e->binary, span.end) == range;)
        span.end++;
    return span;
}

/*
 * A basic block starts at the target of each jump within the function, and after each jump or
 * return.
 */
static bool find_blocks(struct estimate *e)
{
    for (const struct pk_code_range *range = e->function->ranges; range; range = range->next) {
        struct pk_span span = span_held_by(e, range);
        for (uint32_t i = span.first; i < span.end; i++) {
            uint8_t flow = e->code->instructions[i].flow;
            if (flow == PK_FLOW_ON || flow == PK_FLOW_CALL)
                continue;
            uint32_t target = pk_target_of(e->code, i);
            e->starts_block[i + 1] = true;
            e->starts_block[target] |= is_ours(e, target);
        }
    }
    e->blocks.count = 0;
    for (const struct pk_code_range *range = e->function->ranges; range; range = range->next) {
        struct pk_span span = span_held_by(e, range);
        for (uint32_t end = span.first + 1; end <= span.end; end++) {
            if (end < span.end && !e->starts_block[end])
                continue;
            if (!PK_VEC_PUSH(&e->blocks, (struct pk_span){span.first, end}))
                return false;
            span.first = end;
        }
    }
    if (e->blocks.count)
        qsort(e->blocks.items, e->blocks.count, sizeof *e->blocks.items, compare_spans);
    return true;
}

/*
 * In the graph, node 0 is the callers. Each block then has a head and a tail, joined by its own
 * arc.
 */
static uint32_t head_of(size_t block)
{
    return (uint32_t)(2 * block + 1);
}

static uint32_t tail_of(size_t block)
{
    return head_of(block) + 1;
}

/* 0 outside the function. */
static uint32_t head_at(const struct estimate *e, uint32_t instruction)
{
    const struct pk_span *block =
        bsearch(&(struct pk_span){instruction, instruction + 1}, e->blocks.items, e->blocks.count,
                sizeof *block, compare_spans);
    return block ? head_of((size_t)(block - e->blocks.items)) : 0;
}

static double count_samples(const struct estimate *e, struct pk_span block)
{
    double count = 0;
    size_t next = 0;
    for (pk_edges_in(e->hits, block.first - 1, &next);
         next < e->hits->count && e->hits->items[next].group < block.end; next++)
        count += (double)e->hits->items[next].count;
    return count;
}

static bool add_arc(struct estimate *e, uint32_t from, uint32_t to)
{
    e->is_reached.items[to] = true;
    return PK_VEC_PUSH(&e->graph.arcs, (struct pk_flow_arc){from, to});
}

static bool is_entry(const struct estimate *e, uint32_t instruction)
{
    const struct pk_code_range *range = pk_range_of(e->binary, instruction);
    return range->is_entry && range->start == pk_address_at(e->code, instruction);
}

static bool add_arcs_of(struct estimate *e, size_t block, uint32_t table)
{
    uint32_t last = e->blocks.items[block].end - 1;
    uint8_t flow = e->code->instructions[last].flow;
    bool falls_through = flow == PK_FLOW_ON || flow == PK_FLOW_CALL || flow == PK_FLOW_CONDITIONAL;
    bool branches = flow != PK_FLOW_ON && flow != PK_FLOW_CALL;
    uint32_t target =
        flow == PK_FLOW_INDIRECT_JUMP ? table : head_at(e, pk_target_of(e->code, last));
    if (falls_through && !add_arc(e, tail_of(block), head_at(e, last + 1)))
        return false;
    if (branches && !add_arc(e, tail_of(block), target))
        return false;
    return !is_entry(e, e->blocks.items[block].first) || add_arc(e, 0, head_of(block));
}

static bool is_padding(const struct estimate *e, struct pk_span block)
{
    while (block.first < block.end && pk_is_padding(e->code, block.first))
        block.first++;
    return block.first == block.end;
}

/*
 * The targets of indirect jumps are unknown. They all go to one node, the jump table, which leads
 * to each block that nothing else reaches. If there is none, it leads out of the function.
 */
static bool add_cases(struct estimate *e, uint32_t table)
{
    size_t narcs = e->graph.arcs.count;
    for (size_t i = 0; i < e->blocks.count; i++)
        if (!e->is_reached.items[head_of(i)] && !is_padding(e, e->blocks.items[i]) &&
            !add_arc(e, table, head_of(i)))
            return false;
    return e->graph.arcs.count > narcs || add_arc(e, table, 0);
}

static bool build_graph(struct estimate *e)
{
    struct pk_flow_graph *graph = &e->graph;
    uint32_t table = head_of(e->blocks.count);
    graph->nnodes = table + 1;
    graph->arcs.count = 0;
    if (!PK_VEC_RESERVE(&e->is_reached, graph->nnodes))
        return false;
    memset(e->is_reached.items, false, graph->nnodes);
    bool ok = true;
    for (size_t i = 0; ok && i < e->blocks.count; i++) {
        struct pk_span block = e->blocks.items[i];
        ok = PK_VEC_PUSH(&graph->arcs,
                         (struct pk_flow_arc){head_of(i), tail_of(i),
                                              .ninstructions = block.end - block.first,
                                              .nsamples = count_samples(e, block) * SAMPLE_WEIGHT});
    }
    for (size_t i = 0; ok && i < e->blocks.count; i++)
        ok = add_arcs_of(e, i, table);
    return ok && (!e->is_reached.items[table] || add_cases(e, table));
}

static uint64_t whole(double count)
{
    return count >= 0x1p64 ? UINT64_MAX : (uint64_t)count;
}

static void add_block(struct estimate *e, struct pk_span block, uint64_t count)
{
    pk_edge_add(&e->ranges, 0, block.first, block.end - 1, count);
    for (uint32_t i = block.first; i < block.end; i++) {
        uint8_t flow = e->code->instructions[i].flow;
        if (flow != PK_FLOW_ON && flow != PK_FLOW_CONDITIONAL)
            e->ntaken += (double)count;
        uint32_t target = flow >= PK_FLOW_JUMP ? pk_target_of(e->code, i) : PK_OUTSIDE;
        if (target != PK_OUTSIDE && (flow == PK_FLOW_CALL || !is_ours(e, target))) {
            pk_edge_add(&e->branches, 0, i, target, count);
            pk_edge_add(&e->calls, 0, target, 0, count);
        }
    }
}

/* Adds to ntaken. A conditional branch has two arcs in a row, of which the second is the jump. */
static void add_taken_conditionals(struct estimate *e)
{
    const struct pk_flow_arc *arcs = e->graph.arcs.items;
    for (size_t i = e->blocks.count + 1; i < e->graph.arcs.count; i++) {
        size_t block = arcs[i].from / 2 - (size_t)1;
        double both = arcs[i - 1].count + arcs[i].count;
        if (block < e->blocks.count && arcs[i].from == tail_of(block) &&
            arcs[i - 1].from == arcs[i].from && both > 0)
            e->ntaken += arcs[block].count * arcs[i].count / both;
    }
}

static bool add_function(struct estimate *e)
{
    if (!find_blocks(e) || !build_graph(e) || !pk_find_flow(&e->graph))
        return false;
    for (size_t i = 0; i < e->blocks.count; i++) {
        uint64_t count = whole(e->graph.arcs.items[i].count);
        if (count)
            add_block(e, e->blocks.items[i], count);
        e->nsamples += e->graph.arcs.items[i].nsamples / SAMPLE_WEIGHT;
    }
    add_taken_conditionals(e);
    for (size_t i = 0; i < e->graph.arcs.count; i++) {
        const struct pk_flow_arc *arc = &e->graph.arcs.items[i];
        if (!arc->from)
            pk_edge_add(&e->entries, 0, e->blocks.items[arc->to / 2].first, 0, whole(arc->count));
    }
    return true;
}

/* Entries that direct calls do not explain came through pointers, or from outside. */
static bool add_unknown_calls(struct estimate *e)
{
    pk_edge_list entries = {0};
    bool ok = pk_edges_finish(&e->entries, &entries);
    for (size_t i = 0; i < entries.count; i++) {
        const struct pk_edge *entry = &entries.items[i];
        uint64_t ncalls = pk_edge_of(&e->calls, 0, entry->from, 0)->count;
        if (entry->count > ncalls)
            pk_edge_add(&e->branches, 0, PK_OUTSIDE, entry->from, entry->count - ncalls);
    }
    free(entries.items);
    return ok && !e->calls.out_of_memory;
}

/* A count of 1 says only that it ran, and stays. */
static void scale(pk_edge_list *edges, double factor)
{
    for (size_t i = 0; i < edges->count; i++) {
        uint64_t *count = &edges->items[i].count;
        if (*count > 1)
            *count = PK_MAX(whole((double)*count * factor), 1);
    }
}

bool pk_estimate_ranges(struct pk_unsymbolized *unsymbolized, const pk_edge_list *hits)
{
    const struct pk_binary *binary = unsymbolized->scopes->binary;
    struct estimate e = {.binary = binary,
                         .code = &binary->code,
                         .hits = hits,
                         .starts_block = calloc(binary->code.count + (size_t)1, sizeof(bool))};
    bool ok = e.starts_block;
    for (size_t i = 0; ok && i < hits->count; i++) {
        struct pk_binary_function *function = pk_function_of(binary, hits->items[i].group);
        if (function && !function->has_run) {
            function->has_run = true;
            e.function = function;
            ok = add_function(&e);
        }
    }
    ok = add_unknown_calls(&e) && ok;
    free(e.starts_block);
    free(e.blocks.items);
    free(e.is_reached.items);
    free(e.graph.arcs.items);
    pk_edge_table_free(&e.calls);
    ok = pk_edges_finish(&e.ranges, &unsymbolized->ranges) && ok;
    ok = pk_edges_finish(&e.branches, &unsymbolized->branches) && ok;
    /* Code that seems never to branch would have no scale. It may branch once in 1,024 steps. */
    double ntaken = PK_MAX(e.ntaken, e.nsamples * SAMPLE_WEIGHT / 1024);
    double factor = RANGES_PER_SAMPLE * e.nsamples / PK_MAX(ntaken, 1);
    scale(&unsymbolized->ranges, factor);
    scale(&unsymbolized->branches, factor);
    return ok;
}
