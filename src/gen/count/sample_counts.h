/*
 * sample_counts.h - from samples to counts of ranges and branches. Each thread has its own.
 *
 * A sample's branch records say what ran just before it: each is a taken branch, and from its
 * target the code ran straight to the next one's source. With a call stack too, undoing the
 * branches one by one gives the stack of each. Nothing is kept of a sample but what it adds.
 */
#ifndef PK_GEN_COUNT_SAMPLE_COUNTS_H
#define PK_GEN_COUNT_SAMPLE_COUNTS_H

#include "gen/count/stacks.h"
#include "object/code/code.h"

/* Far above what hardware and kernels record. */
enum { PK_MAX_FRAMES = 8192, PK_MAX_BRANCHES = 4096 };

enum pk_sample_content {
    PK_CONTENT_UNKNOWN,
    PK_CONTENT_ADDRESSES,
    PK_CONTENT_BRANCHES,
    PK_CONTENT_STACKS, /* and branches */
};

enum { PK_X86_IP, PK_AARCH64_LR, PK_AARCH64_PC, PK_NKEPT_REGISTERS };

/* With the addresses that the process had. */
struct pk_perf_sample {
    uint64_t repeat;
    size_t nframes, nbranches;
    uint64_t frames[PK_MAX_FRAMES];         /* innermost first; or only where it was taken */
    uint64_t branches[2 * PK_MAX_BRANCHES]; /* source and target, newest first */
    /* What --call-graph dwarf adds, where it is known; otherwise 0: */
    uint64_t stack_top;
    uint64_t registers[PK_NKEPT_REGISTERS];
};

/* Partial counts store this enum and the next by number (partial.h), so new values go last. */
enum pk_sample_status {
    PK_USED,
    PK_OUTSIDE_THE_BINARY,
    PK_OTHER_PROCESS,
    PK_OTHER_EVENT,
    PK_NO_BRANCHES,
    PK_NO_STACK,
    PK_FRAMELESS,
    PK_UNREADABLE,
    PK_NO_FUNCTION,
    PK_NSTATUSES,
};

/* What llvm-profgen warns of. */
enum pk_unwind_stat {
    PK_LEAF_OUTSIDE,
    PK_BRANCHES_UNWOUND,
    PK_PAIRED_OUTSIDE,
    PK_UNPAIRED_OUTSIDE,
    PK_MISMATCHED_CALL,
    PK_MISMATCHED_CALL_FROM_OUTSIDE,
    PK_NUNWIND_STATS,
};

/* In the order of partial counts. */
enum pk_count_table {
    /*
     * A step is a branch record with the range that follows it, so one look-up counts both. The
     * branch goes from group to from, and the range from there to to. A sample without branch
     * records has only a group, which is its instruction. If it shows which call it is in, it also
     * counts among the branches, from that call to the instruction.
     */
    PK_STEPS,
    PK_BAD_RETURNS, /* to from, which follows no call */
    PK_RANGES,      /* by stack */
    PK_BRANCHES,    /* likewise */
    PK_NCOUNT_TABLES,
};

/* In steps, where the newest record of a sample has no range after it. */
#define PK_NO_RANGE UINT32_MAX

/* Zeroed at first, but for the first four. */
struct pk_sample_counts {
    const struct pk_code *code;
    bool ignores_stacks; /* but drops the samples whose stack is unreliable, as LLVM does */
    bool is_for_gcc;     /* then stacks play no part at all */
    uint64_t weight;     /* of the current recording */

    struct pk_edge_table tables[PK_NCOUNT_TABLES];
    struct pk_stacks stacks;
    uint64_t by_status[PK_NSTATUSES], unwind_stats[PK_NUNWIND_STATS];
    uint64_t nmid_instruction; /* plain addresses in the code, at which no instruction starts */

    /* Scratch space for one sample: */
    uint32_t calls[PK_MAX_FRAMES];
    uint32_t path[PK_MAX_FRAMES]; /* the stacks that the last sample's frames made */
    size_t path_length;
    uint32_t records[2 * PK_MAX_BRANCHES];
};

static inline uint64_t pk_weighted(const struct pk_sample_counts *counts, uint64_t count)
{
    return __builtin_mul_overflow(count, counts->weight, &count) ? UINT64_MAX : count;
}

static inline void pk_count_status(struct pk_sample_counts *counts, enum pk_sample_status status,
                                   uint64_t repeat)
{
    counts->by_status[status] =
        pk_saturating_sum(counts->by_status[status], pk_weighted(counts, repeat));
}

/* bias is what the process added to the binary's own addresses. Returns whether it was used. */
bool pk_count_sample(struct pk_sample_counts *counts, const struct pk_perf_sample *sample,
                     enum pk_sample_content content, uint64_t bias);

void pk_sample_counts_free(struct pk_sample_counts *counts);

#endif
