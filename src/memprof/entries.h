/*
 * entries.h - going through all allocations and call sites of a heap profile on several threads.
 *
 * One function can have most of them, so the parts are cut by entries, and not by functions.
 */
#ifndef PK_MEMPROF_ENTRIES_H
#define PK_MEMPROF_ENTRIES_H

#include "memprof/profile.h"

/* Some entries of one function. */
struct pk_heap_span {
    const struct pk_heap_function *function;
    size_t start, end;
    size_t nbefore; /* the entries of all earlier functions */
};

/* False if memory runs out. */
PK_MUST_USE bool pk_visit_heap_spans(const struct pk_heap_profile *profile, unsigned nthreads,
                                     void (*visit)(void *context, struct pk_heap_span span),
                                     void *context);

/* For a loop over a function's entries. Allocations and their stacks lie all over memory. */
static inline const struct pk_heap_stack *pk_stack_of_entry(const struct pk_heap_function *function,
                                                            size_t index)
{
    enum { USUAL_NBYTES = sizeof(struct pk_allocation) + 4 * sizeof(uint64_t) };
    const size_t lookahead = 12;
    size_t count = function->allocations.count;
    if (index >= count)
        return function->call_sites.items[index - count]->stack;
    if (index + 2 * lookahead < count)
        pk_prefetch(function->allocations.items[index + 2 * lookahead], USUAL_NBYTES);
    if (index + lookahead < count)
        __builtin_prefetch(function->allocations.items[index + lookahead]->stack);
    return function->allocations.items[index]->stack;
}

/* Keeps the earliest of the positions that threads offer. They count from 1, and 0 is none. */
static inline void pk_offer_position(_Atomic uint64_t *earliest, uint64_t position)
{
    uint64_t known = atomic_load_explicit(earliest, memory_order_relaxed);
    while (__builtin_expect(position - 1 < known - 1, false) &&
           !atomic_compare_exchange_weak(earliest, &known, position))
        continue;
}

#endif
