#include "analysis/outline/callers.h"

#include "base/sort.h"
#include "base/threads.h"

enum { FUNCTIONS_PER_RANGE = 128 };

struct job {
    const struct pk_outline *outline;
    struct pk_callers *lists;
    struct pk_caller *items; /* a function has the room of its occurrences */
};

/* Each call gets its caller and branch as a key. In a recursion, a count goes to the innermost. */
static size_t list_calls(const struct pk_outline *outline,
                         const struct pk_outline_function *function, struct pk_keyed *calls,
                         uint64_t *uncalled)
{
    const struct pk_occurrence *all = outline->occurrences + function->first;
    for (uint32_t i = 0; i < function->nbranches; i++) {
        const struct pk_branch *branch = outline->tree.branches.items[all[i].branch];
        const struct pk_outline_function *caller = branch->parent->function;
        calls[i] =
            (struct pk_keyed){.key = caller ? (uint64_t)caller->number << 32 | all[i].branch : 0,
                              .number = branch->total.count};
        if (all[i].outer)
            calls[all[i].outer - 1].number -=
                PK_MIN(calls[all[i].outer - 1].number, calls[i].number);
    }
    size_t ncalls = 0;
    for (uint32_t i = 0; i < function->nbranches; i++) {
        if (calls[i].key)
            calls[ncalls++] = calls[i];
        else
            *uncalled = pk_saturating_sum(*uncalled, calls[i].number);
    }
    return ncalls;
}

/* Callers with the same count go by their first branch. */
static bool sum_calls(struct pk_keyed *calls, size_t ncalls, struct pk_callers *list)
{
    if (!pk_sort_keyed(calls, ncalls))
        return false;
    size_t count = 0;
    for (size_t i = 0; i < ncalls;) {
        uint64_t first = calls[i].key;
        uint64_t sum = 0;
        for (; i < ncalls && calls[i].key >> 32 == first >> 32; i++)
            sum = pk_saturating_sum(sum, calls[i].number);
        if (sum)
            calls[count++] = (struct pk_keyed){.key = first << 32 | first >> 32, .number = sum};
    }
    if (!pk_sort_keyed(calls, count))
        return false;
    for (size_t i = 0; i < count; i++)
        calls[i] = (struct pk_keyed){.key = ~calls[i].number, .number = calls[i].key};
    if (!pk_sort_keyed(calls, count))
        return false;
    for (size_t i = 0; i < count; i++)
        list->items[i] =
            (struct pk_caller){.function = (uint32_t)calls[i].number, .count = ~calls[i].key};
    list->count = count;
    return true;
}

static struct pk_error *find_some(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct job *job = context;
    PK_VEC(struct pk_keyed) calls = {0};
    bool ok = true;
    for (size_t i = range.start; ok && i < range.end; i++) {
        const struct pk_outline_function *function = job->outline->functions.items[i];
        struct pk_callers *list = &job->lists[i];
        *list = (struct pk_callers){.items = job->items + function->first};
        ok = PK_VEC_RESERVE(&calls, function->nbranches + 1) && calls.items;
        if (ok)
            ok = sum_calls(calls.items,
                           list_calls(job->outline, function, calls.items, &list->uncalled), list);
    }
    free(calls.items);
    return ok ? NULL : pk_error_nomem();
}

struct pk_callers *pk_find_direct_callers(const struct pk_outline *outline, struct pk_arena *arena)
{
    size_t count = outline->functions.count;
    struct job job = {.outline = outline,
                      .lists = pk_arena_array(arena, count, sizeof *job.lists),
                      .items =
                          pk_arena_array(arena, outline->tree.branches.count, sizeof *job.items)};
    bool ok =
        job.lists && job.items &&
        !pk_for_ranges(pk_outline_nthreads(outline), count, FUNCTIONS_PER_RANGE, find_some, &job);
    return ok ? job.lists : NULL;
}
