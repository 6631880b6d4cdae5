#include "gen/count/counter.h"

/* Fills calls, innermost first, and returns how many. Frames outside the binary become one. */
static size_t find_calls(struct pk_counter *counter, const struct pk_perf_sample *sample,
                         uint64_t bias, uint32_t leaf)
{
    size_t count = 0;
    for (size_t i = 1; i < sample->nframes; i++) {
        uint32_t next = pk_instruction_at(counter->code, sample->frames[i] - bias);
        uint32_t call = pk_call_before(counter->code, next);
        if (next && !call) { /* code without a frame pointer has misled the kernel */
            pk_edge_add(&counter->bad_returns, 0, next, 0, 1);
            break;
        }
        if (call || (count ? counter->calls[count - 1] : leaf))
            counter->calls[count++] = call;
    }
    return count - (count && counter->calls[count - 1] == PK_OUTSIDE);
}

/* Neighbouring samples share most of their stack. */
static uint32_t find_stack(struct pk_counter *counter, size_t ncalls)
{
    uint32_t stack = 0;
    for (size_t depth = 0; depth < ncalls; depth++) {
        uint32_t call = counter->calls[ncalls - 1 - depth];
        if (depth >= counter->path_length || !counter->path[depth] ||
            pk_stack_at(&counter->stacks, counter->path[depth]).call != call) {
            counter->path[depth] = pk_push_call(&counter->stacks, stack, call);
            counter->path_length = depth + 1;
        }
        stack = counter->path[depth];
    }
    return stack;
}

/* The stack before a branch, from the one after it. */
static uint32_t undo(struct pk_counter *counter, uint32_t stack, uint32_t from, uint32_t to)
{
    enum pk_flow flow = counter->code->instructions[from].flow;
    if (from && flow < PK_FLOW_CALL)
        return stack;
    uint32_t call = pk_call_before(counter->code, to);
    if (flow == PK_FLOW_RETURN || (!from && call))
        return pk_push_call(&counter->stacks, stack, to && !call ? PK_UNKNOWN_CALL : call);
    if (!stack)
        return stack;
    struct pk_stack top = pk_stack_at(&counter->stacks, stack);
    if (top.call == from)
        return top.caller;
    /* The callee had no frame yet when the stack was taken. */
    counter->oddities[from ? PK_STRAY_CALL : PK_STRAY_CALL_FROM_OUTSIDE]++;
    return stack;
}

/* After a range that cannot have run, the stack is unknown, and the rest counts without one. */
static void unwind(struct pk_counter *counter, uint32_t stack, size_t nrecords, uint64_t repeat)
{
    bool is_lost = false;
    struct pk_edge_queue ranges;
    struct pk_edge_queue branches;
    ranges.count = branches.count = 0;
    counter->oddities[PK_BRANCHES_UNWOUND] += nrecords;
    for (size_t i = 0; i < nrecords; i++) {
        uint32_t from = counter->records[2 * i];
        uint32_t to = counter->records[2 * i + 1];
        if (i) {
            uint32_t end = counter->records[2 * i - 2];
            if (pk_can_fall_through(counter->code, to, end)) {
                pk_edge_enqueue(&counter->ranges, &ranges, stack, to, end, repeat);
            } else if (!to && !end) {
                counter->oddities[PK_PAIRED_OUTSIDE] += 2;
            } else {
                counter->oddities[PK_UNPAIRED_OUTSIDE] += !to || !end;
                is_lost = true;
            }
        }
        stack = is_lost ? 0 : undo(counter, stack, from, to);
        if (to)
            pk_edge_enqueue(&counter->branches, &branches, from ? stack : 0, from, to, repeat);
    }
    pk_edge_flush(&counter->ranges, &ranges);
    pk_edge_flush(&counter->branches, &branches);
}

/* Fills records with those that touch the binary, and returns how many. */
static size_t count_steps(struct pk_counter *counter, const struct pk_perf_sample *sample,
                          uint64_t bias)
{
    const struct pk_code code = *counter->code; /* stores cannot alias a copy */
    size_t count = 0;
    for (size_t i = 0; i < sample->nbranches; i++) {
        uint32_t from = pk_instruction_at(&code, sample->branches[2 * i] - bias);
        uint32_t to = pk_instruction_at(&code, sample->branches[2 * i + 1] - bias);
        counter->records[2 * count] = from;
        counter->records[2 * count + 1] = to;
        count += (from | to) != PK_OUTSIDE;
    }
    struct pk_edge_queue steps;
    steps.count = 0;
    for (size_t i = 0; i < count; i++)
        pk_edge_enqueue(&counter->steps, &steps, counter->records[2 * i],
                        counter->records[2 * i + 1], i ? counter->records[2 * i - 2] : PK_NO_RANGE,
                        pk_weighted(counter, sample->repeat));
    pk_edge_flush(&counter->steps, &steps);
    return count;
}

static enum pk_fate count(struct pk_counter *counter, const struct pk_perf_sample *sample,
                          enum pk_sample_content content, uint64_t bias)
{
    uint32_t leaf =
        sample->nframes ? pk_instruction_at(counter->code, sample->frames[0] - bias) : PK_OUTSIDE;
    if (content == PK_CONTENT_ADDRESSES) {
        counter->oddities[PK_LEAF_OUTSIDE] += !leaf && sample->nframes > 1;
        if (leaf)
            pk_edge_add(&counter->steps, leaf, 0, 0, pk_weighted(counter, sample->repeat));
        else if (sample->nframes &&
                 sample->frames[0] - bias - counter->code->lowest_address < counter->code->nbytes)
            counter->nmid_instruction += pk_weighted(counter, sample->repeat);
        return leaf ? PK_USED : PK_OUTSIDE_THE_BINARY;
    }
    if (!sample->nbranches)
        return PK_NO_BRANCHES;
    size_t ncalls = 0;
    if (content == PK_CONTENT_STACKS && !counter->is_for_gcc) {
        if (!sample->nframes)
            return PK_NO_STACK;
        counter->oddities[PK_LEAF_OUTSIDE] += leaf == PK_OUTSIDE;
        ncalls = find_calls(counter, sample, bias, leaf);
        if (counter->code->instructions[leaf].is_frameless)
            return PK_FRAMELESS;
    }
    size_t nrecords = count_steps(counter, sample, bias);
    if (nrecords && content == PK_CONTENT_STACKS && !counter->ignores_stacks)
        unwind(counter, find_stack(counter, ncalls), nrecords,
               pk_weighted(counter, sample->repeat));
    return nrecords ? PK_USED : PK_OUTSIDE_THE_BINARY;
}

bool pk_count_sample(struct pk_counter *counter, const struct pk_perf_sample *sample,
                     enum pk_sample_content content, uint64_t bias)
{
    if (!sample->repeat)
        return false;
    enum pk_fate fate = count(counter, sample, content, bias);
    pk_count_fate(counter, fate, sample->repeat);
    return fate == PK_USED;
}

/* groups maps the other table's groups to this one's, unless it is NULL. */
static bool absorb_table(struct pk_edge_table *table, const struct pk_edge_table *other,
                         const uint32_t *groups)
{
    pk_edge_reserve(table, PK_MAX(table->count, other->count));
    struct pk_edge_queue queue = {0};
    for (size_t i = 0; i < other->nslots; i++) {
        const struct pk_edge *edge = &other->slots[i];
        if (edge->is_used)
            pk_edge_enqueue(table, &queue, groups ? groups[edge->group] : edge->group, edge->from,
                            edge->to, edge->count);
    }
    pk_edge_flush(table, &queue);
    return !table->out_of_memory && !other->out_of_memory;
}

bool pk_counter_absorb(struct pk_counter *counter, const struct pk_counter *other)
{
    for (size_t i = 0; i < PK_NFATES; i++)
        counter->fates[i] = pk_saturating_sum(counter->fates[i], other->fates[i]);
    for (size_t i = 0; i < PK_NODDITIES; i++)
        counter->oddities[i] += other->oddities[i];
    uint32_t *stacks = calloc(other->stacks.stacks.count + 1, sizeof *stacks);
    for (uint32_t i = 1; stacks && i <= other->stacks.stacks.count; i++) {
        struct pk_stack stack = pk_stack_at(&other->stacks, i);
        stacks[i] = pk_push_call(&counter->stacks, stacks[stack.caller], stack.call);
    }
    bool ok = stacks && !other->stacks.numbers.out_of_memory &&
              absorb_table(&counter->steps, &other->steps, NULL) &&
              absorb_table(&counter->bad_returns, &other->bad_returns, NULL) &&
              absorb_table(&counter->ranges, &other->ranges, stacks) &&
              absorb_table(&counter->branches, &other->branches, stacks);
    free(stacks);
    return ok;
}

void pk_counter_free(struct pk_counter *counter)
{
    pk_edge_table_free(&counter->steps);
    pk_edge_table_free(&counter->ranges);
    pk_edge_table_free(&counter->branches);
    pk_edge_table_free(&counter->bad_returns);
    pk_stacks_free(&counter->stacks);
}
