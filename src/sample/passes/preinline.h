/*
 * preinline.h - deciding from a whole program's contexts which calls the compiler should inline.
 *
 * A compiler sees one module at a time, so it cannot give the samples of a call that it leaves
 * alone back to a callee in another. The pre-inliner does that beforehand. It visits functions from
 * the top down. Each takes in its hottest calls while they are worth their size, and marks those
 * contexts. Every other context is promoted into its function's base profile.
 */
#ifndef PK_SAMPLE_PASSES_PREINLINE_H
#define PK_SAMPLE_PASSES_PREINLINE_H

#include "sample/profile.h"

struct pk_inline_policy {
    /* The largest callee that is inlined: at the hottest calls, in hundreds, and at cold ones. */
    uint32_t hot_threshold, cold_threshold;
    uint32_t was_inlined_factor; /* multiplies the first, where the binary had inlined the call */
    /* A function grows to so many times its size, but within these bounds. */
    uint32_t growth_limit, min_size_limit, max_size_limit;
    bool replays; /* inlines just what the profiled binary did */
};

#define PK_DEFAULT_INLINE_POLICY \
    {.hot_threshold = 1500,      \
     .was_inlined_factor = 100,  \
     .growth_limit = 12,         \
     .min_size_limit = 100,      \
     .max_size_limit = 50000}

struct pk_preinlining {
    struct pk_inline_policy policy;
    uint64_t cold_count, hottest_count; /* the ends of the scale of hotness */
    /* The size of a function in a context. If NULL, that is its number of locations. */
    uint64_t (*size_of)(const void *sizes, const struct pk_node *context);
    const void *sizes;
};

/* False if memory runs out. */
PK_MUST_USE bool pk_preinline(struct pk_sample_profile *profile, const struct pk_preinlining *how,
                              const struct pk_listener *listener);

#endif
