/*
 * totals.h - the running sums of a merge, shared by its threads.
 *
 * Records of one function may differ in shape, and which shape wins is known only at the end. So
 * records of each shape and origin add up apart, which commutes, and resolve.h settles conflicts.
 */
#ifndef PK_INSTR_MERGE_TOTALS_H
#define PK_INSTR_MERGE_TOTALS_H

#include "base/threads.h"
#include "input/renames.h"
#include "instr/profile.h"

/*
 * Where some records came from. Sums of these commute, so a total knows its first and last input
 * whatever order the threads came in.
 */
struct pk_source {
    uint64_t first_position; /* the first input in the high half, its record in the low half */
    uint32_t last_input;
    uint32_t count;         /* of the records that were added; it stops at the largest number */
    uint32_t first_ordinal; /* the lowest place of any of them in its file */
};

/* For an input's records from first_ordinal on. pk_totals_add() adds each one's own ordinal. */
static inline struct pk_source pk_source_of(size_t input, uint32_t first_ordinal)
{
    return (struct pk_source){.first_position = (uint64_t)input << 32 | first_ordinal,
                              .last_input = (uint32_t)input,
                              .count = 1,
                              .first_ordinal = first_ordinal};
}

static inline uint32_t pk_source_first_input(struct pk_source source)
{
    return (uint32_t)(source.first_position >> 32);
}

static inline void pk_source_add(struct pk_source *sum, struct pk_source source)
{
    if (!sum->count) {
        *sum = source;
        return;
    }
    sum->first_position = PK_MIN(sum->first_position, source.first_position);
    sum->first_ordinal = PK_MIN(sum->first_ordinal, source.first_ordinal);
    sum->last_input = PK_MAX(sum->last_input, source.last_input);
    sum->count += PK_MIN(source.count, UINT32_MAX - sum->count);
}

/* The totals of one name form a tree, whose root the name holds. */
struct pk_total {
    struct pk_total *_Atomic children[2];
    struct pk_record record;
    struct pk_source source;
    struct pk_origin origin;
    uint32_t saturating_input; /* valid if saturated */
    bool saturated;
    bool is_pseudo;
    struct pk_spinlock lock;
};

/* One thread's way into the totals. Set renames; the rest starts zero. */
struct pk_totals {
    const struct pk_renames *renames;
    pk_name_list names; /* those to which this thread gave their first total */
    struct pk_arena arena;
};

/* May reorder the record's values. False if memory runs out. */
PK_MUST_USE bool pk_totals_add(struct pk_totals *totals, const struct pk_record *record,
                               struct pk_origin origin, struct pk_source source, uint64_t weight);

/* How many records ahead a loop should call pk_totals_prefetch(). */
#define PK_TOTALS_LOOKAHEAD ((size_t)8)

/*
 * Reaching a total takes two dependent loads: the name, and then the total that it points to. This
 * starts the first for a name far ahead, and the second for a nearer one, whose first is done.
 */
static inline void pk_totals_prefetch(const struct pk_name *near, const struct pk_name *far)
{
    __builtin_prefetch(far);
    const char *total = (const char *)atomic_load_explicit(&near->totals, memory_order_relaxed);
    for (size_t line = 0; total && line < 3; line++) /* enough for its first counters too */
        __builtin_prefetch(total + line * PK_CACHE_LINE_NBYTES, 1);
}

#endif
