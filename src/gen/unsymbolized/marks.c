#include "gen/unsymbolized/marks.h"

enum { EDGES_PER_TASK = 8192 };

struct marking {
    const struct pk_binary *binary;
    const struct pk_stacks *stacks;
    const pk_edge_list *ranges, *branches;
    atomic_uchar *marks;
};

/* Nearly all marks are there already, and only a write would take the line from other cores. */
static void mark(const struct marking *m, uint32_t instruction, unsigned char added)
{
    uint32_t number = m->binary->range_numbers[instruction];
    if (number && (m->marks[number - 1] & added) != added)
        m->marks[number - 1] |= added;
}

static void mark_run(const struct marking *m, const struct pk_edge *run)
{
    mark(m, run->from, PK_HAS_RUN | PK_STARTS_A_RUN);
    const uint32_t *numbers = m->binary->range_numbers;
    if (!numbers[run->from] || numbers[run->from] != numbers[run->to])
        for (uint32_t i = run->from; i <= run->to; i++)
            mark(m, i, PK_HAS_RUN);
}

/* Takes the same indices in all three lists. */
static struct pk_error *mark_some(void *context, unsigned thread, struct pk_range some)
{
    (void)thread;
    const struct marking *m = context;
    for (size_t i = some.start; i < PK_MIN(some.end, m->stacks->stacks.count); i++)
        if (m->stacks->stacks.items[i].call != PK_UNKNOWN_CALL)
            mark(m, m->stacks->stacks.items[i].call, PK_IS_LEFT);
    for (size_t i = some.start; i < PK_MIN(some.end, m->ranges->count); i++)
        mark_run(m, &m->ranges->items[i]);
    for (size_t i = some.start; i < PK_MIN(some.end, m->branches->count); i++) {
        mark(m, m->branches->items[i].from, PK_IS_LEFT);
        mark(m, m->branches->items[i].to, PK_IS_REACHED);
    }
    return NULL;
}

atomic_uchar *pk_mark_code(const struct pk_binary *binary, const struct pk_stacks *stacks,
                           const pk_edge_list *ranges, const pk_edge_list *branches)
{
    struct marking m = {.binary = binary,
                        .stacks = stacks,
                        .ranges = ranges,
                        .branches = branches,
                        .marks = calloc(binary->ranges.count + 1, sizeof *m.marks)};
    size_t count = PK_MAX(PK_MAX(ranges->count, branches->count), stacks->stacks.count);
    if (m.marks)
        pk_for_ranges(binary->options.nthreads, count, EDGES_PER_TASK, mark_some, &m);
    return m.marks;
}
