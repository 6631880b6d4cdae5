/*
 * sample_counts.c - counting one sample. Start at count().
 *
 * Its addresses become the numbers of instructions, and its branch records are counted as steps. If
 * it has a call stack, that is the stack after its newest branch. unwind() goes back through the
 * records from there, popping a frame at each call and pushing one at each return. LLVM calls this
 * virtual unwinding.
 */
#include "gen/count/sample_counts.h"

/*
 * Turns a stack's return addresses into the calls before them, innermost first, and returns how
 * many. Frames in a row that are outside the binary become one.
 */
static size_t find_calls(struct pk_sample_counts *counts, const struct pk_perf_sample *sample,
                         uint64_t bias, uint32_t leaf)
{
    size_t count = 0;
    for (size_t i = 1; i < sample->nframes; i++) {
        uint32_t next = pk_instruction_at(counts->code, sample->frames[i] - bias);
        uint32_t call = pk_call_before(counts->code, next);
        if (next && !call) { /* code without a frame pointer has misled the kernel */
            pk_edge_add(&counts->tables[PK_BAD_RETURNS], 0, next, 0, 1);
            break;
        }
        if (call || (count ? counts->calls[count - 1] : leaf))
            counts->calls[count++] = call;
    }
    return count - (count && counts->calls[count - 1] == PK_OUTSIDE);
}

/*
 * Neighbouring samples share most of their stack, so this follows the last one's path through the
 * trie as far as it can, with no hashing.
 */
static uint32_t find_stack(struct pk_sample_counts *counts, size_t ncalls)
{
    uint32_t stack = 0;
    for (size_t depth = 0; depth < ncalls; depth++) {
        uint32_t call = counts->calls[ncalls - 1 - depth];
        if (depth >= counts->path_length || !counts->path[depth] ||
            pk_stack_at(&counts->stacks, counts->path[depth]).call != call) {
            counts->path[depth] = pk_push_call(&counts->stacks, stack, call);
            counts->path_length = depth + 1;
        }
        stack = counts->path[depth];
    }
    return stack;
}

/* The stack before a branch, from the one after it. */
static uint32_t undo(struct pk_sample_counts *counts, uint32_t stack, uint32_t from, uint32_t to)
{
    enum pk_flow flow = counts->code->instructions[from].flow;
    if (from && flow < PK_FLOW_CALL)
        return stack;
    uint32_t call = pk_call_before(counts->code, to);
    if (flow == PK_FLOW_RETURN || (!from && call))
        return pk_push_call(&counts->stacks, stack, to && !call ? PK_UNKNOWN_CALL : call);
    if (!stack)
        return stack;
    struct pk_stack top = pk_stack_at(&counts->stacks, stack);
    if (top.call == from)
        return top.caller;
    /* The callee had no frame yet when the stack was taken. */
    counts->unwind_stats[from ? PK_MISMATCHED_CALL : PK_MISMATCHED_CALL_FROM_OUTSIDE]++;
    return stack;
}

/* After a range that cannot have run, the stack is unknown, and the rest counts without one. */
static void unwind(struct pk_sample_counts *counts, uint32_t stack, size_t nrecords,
                   uint64_t repeat)
{
    bool is_lost = false;
    struct pk_edge_queue ranges;
    struct pk_edge_queue branches;
    ranges.count = branches.count = 0;
    counts->unwind_stats[PK_BRANCHES_UNWOUND] += nrecords;
    for (size_t i = 0; i < nrecords; i++) {
        uint32_t from = counts->records[2 * i];
        uint32_t to = counts->records[2 * i + 1];
        if (i) {
            uint32_t end = counts->records[2 * i - 2];
            if (pk_can_fall_through(counts->code, to, end)) {
                pk_edge_enqueue(&counts->tables[PK_RANGES], &ranges, stack, to, end, repeat);
            } else if (!to && !end) {
                counts->unwind_stats[PK_PAIRED_OUTSIDE] += 2;
            } else {
                counts->unwind_stats[PK_UNPAIRED_OUTSIDE] += !to || !end;
                is_lost = true;
            }
        }
        stack = is_lost ? 0 : undo(counts, stack, from, to);
        if (to)
            pk_edge_enqueue(&counts->tables[PK_BRANCHES], &branches, from ? stack : 0, from, to,
                            repeat);
    }
    pk_edge_flush(&counts->tables[PK_RANGES], &ranges);
    pk_edge_flush(&counts->tables[PK_BRANCHES], &branches);
}

/* Fills records with those that touch the binary, and returns how many. */
static size_t count_steps(struct pk_sample_counts *counts, const struct pk_perf_sample *sample,
                          uint64_t bias)
{
    const struct pk_code code =
        *counts->code; /* no store can alias a copy, so it stays in registers */
    size_t count = 0;
    for (size_t i = 0; i < sample->nbranches; i++) {
        uint32_t from = pk_instruction_at(&code, sample->branches[2 * i] - bias);
        uint32_t to = pk_instruction_at(&code, sample->branches[2 * i + 1] - bias);
        counts->records[2 * count] = from;
        counts->records[2 * count + 1] = to;
        count += (from | to) != PK_OUTSIDE; /* or the next overwrites it, with no branch */
    }
    struct pk_edge_table *table = &counts->tables[PK_STEPS];
    const uint32_t *records = counts->records;
    uint64_t repeat = pk_weighted(counts, sample->repeat);
    struct pk_edge_queue steps;
    steps.count = 0; /* an initializer would clear every item */
    for (size_t i = 0; i < count; i++)
        pk_edge_enqueue(table, &steps, records[2 * i], records[2 * i + 1],
                        i ? records[2 * i - 2] : PK_NO_RANGE, repeat);
    pk_edge_flush(table, &steps);
    return count;
}

/*
 * At a function's edges, the return address is on top of the stack or in the link register, with or
 * without frame pointers. The registers have their own address, since a precise event takes them
 * later than the sample's.
 */
static void count_caller(struct pk_sample_counts *counts, const struct pk_perf_sample *sample,
                         uint64_t bias)
{
    const struct pk_code *code = counts->code;
    bool has_link = code->object->architecture == PK_ARCH_AARCH64;
    uint64_t address = sample->registers[has_link ? PK_AARCH64_PC : PK_X86_IP];
    uint64_t return_address = has_link ? sample->registers[PK_AARCH64_LR] : sample->stack_top;
    if (!address || !return_address)
        return;
    uint32_t at = pk_instruction_at(code, address - bias);
    if (!code->instructions[at].is_frameless)
        return;
    uint32_t call = pk_call_before(code, pk_instruction_at(code, return_address - bias));
    pk_edge_add(&counts->tables[PK_BRANCHES], 0, call, at, pk_weighted(counts, sample->repeat));
}

static enum pk_sample_status count(struct pk_sample_counts *counts,
                                   const struct pk_perf_sample *sample,
                                   enum pk_sample_content content, uint64_t bias)
{
    uint32_t leaf =
        sample->nframes ? pk_instruction_at(counts->code, sample->frames[0] - bias) : PK_OUTSIDE;
    if (content == PK_CONTENT_ADDRESSES) {
        counts->unwind_stats[PK_LEAF_OUTSIDE] += !leaf && sample->nframes > 1;
        count_caller(counts, sample, bias);
        if (leaf)
            pk_edge_add(&counts->tables[PK_STEPS], leaf, 0, 0, pk_weighted(counts, sample->repeat));
        else if (sample->nframes &&
                 sample->frames[0] - bias - counts->code->lowest_address < counts->code->nbytes)
            counts->nmid_instruction += pk_weighted(counts, sample->repeat);
        return leaf ? PK_USED : PK_OUTSIDE_THE_BINARY;
    }
    if (!sample->nbranches)
        return PK_NO_BRANCHES;
    size_t ncalls = 0;
    if (content == PK_CONTENT_STACKS && !counts->is_for_gcc) {
        if (!sample->nframes)
            return PK_NO_STACK;
        counts->unwind_stats[PK_LEAF_OUTSIDE] += leaf == PK_OUTSIDE;
        ncalls = find_calls(counts, sample, bias, leaf);
        if (counts->code->instructions[leaf].is_frameless)
            return PK_FRAMELESS;
    }
    size_t nrecords = count_steps(counts, sample, bias);
    if (nrecords && content == PK_CONTENT_STACKS && !counts->ignores_stacks)
        unwind(counts, find_stack(counts, ncalls), nrecords, pk_weighted(counts, sample->repeat));
    return nrecords ? PK_USED : PK_OUTSIDE_THE_BINARY;
}

bool pk_count_sample(struct pk_sample_counts *counts, const struct pk_perf_sample *sample,
                     enum pk_sample_content content, uint64_t bias)
{
    if (!sample->repeat)
        return false;
    enum pk_sample_status status = count(counts, sample, content, bias);
    pk_count_status(counts, status, sample->repeat);
    return status == PK_USED;
}

void pk_sample_counts_free(struct pk_sample_counts *counts)
{
    for (size_t i = 0; i < PK_NCOUNT_TABLES; i++)
        pk_edge_table_free(&counts->tables[i]);
    pk_stacks_free(&counts->stacks);
}
