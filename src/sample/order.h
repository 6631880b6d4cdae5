/*
 * order.h - a profile in the order in which LLVM writes and lists it.
 *
 * Functions go by name, after those known only by MD5. Contexts go by falling total, and then frame
 * by frame, which is the order of a walk down the sorted trie.
 */
#ifndef PK_SAMPLE_ORDER_H
#define PK_SAMPLE_ORDER_H

#include "sample/profile.h"

struct pk_ranked_function {
    uint64_t md5;
    const struct pk_name *name; /* or NULL */
    uint32_t rank;
};

/* A call target or a vtable. */
struct pk_ranked_count {
    const struct pk_ranked_function *function;
    uint64_t count;
};

struct pk_sample_order {
    struct pk_sample_profile *profile;
    PK_VEC(struct pk_ranked_function *) functions; /* every one that is mentioned, by rank */
    size_t nnameless;                              /* the first so many */
    pk_node_list contexts;                         /* those with samples, frame by frame */
    pk_node_list nodes; /* the same, each followed by its inlinees, depth first */
    uint32_t *firsts;   /* where each context is among the nodes, and then their count */
    /* Indices into contexts, by falling total. A key counts the nodes of the hotter ones. */
    struct pk_keyed *hottest;
    bool has_inlinees, has_call_targets, has_vtables;
    bool out_of_memory;
    unsigned nthreads;
    struct pk_ranked_function *slots; /* a hash table by MD5 */
    size_t nslots;
    PK_VEC(struct pk_ranked_count) ranked;
    struct pk_arena arena;
};

/*
 * Sorts the children of every node by location and name, and sets their ranks. The names of vtables
 * are among the functions only if with_vtables.  Free the order even if
 * this fails.
 */
PK_MUST_USE bool pk_sample_order_init(struct pk_sample_order *order,
                                      struct pk_sample_profile *profile, bool with_vtables);
void pk_sample_order_free(struct pk_sample_order *order);

/* Reading sites takes scratch space, so each thread that does so needs a shallow copy. */
struct pk_sample_order pk_order_for_thread(const struct pk_sample_order *order);
struct pk_error *pk_end_order_for_thread(struct pk_sample_order *copy);

/* Makes the ranks and the contexts follow order->functions, which a writer may rearrange. */
PK_MUST_USE bool pk_sample_order_renumber(struct pk_sample_order *order);

static inline const struct pk_node *pk_nth_hottest(const struct pk_sample_order *order, size_t n)
{
    return order->contexts.items[order->hottest[n].number];
}

static inline bool pk_is_last_at_location(const struct pk_children *sorted, size_t index)
{
    return index + 1 == sorted->count ||
           sorted->items[index + 1]->location != sorted->items[index]->location;
}

static inline void pk_put_ranked(struct pk_sink *sink, const struct pk_ranked_function *function)
{
    pk_put_function(sink, function->name, function->md5);
}

/* The items of one location. Valid until the next call for the same order. */
struct pk_ranked_site {
    uint64_t location;
    uint64_t count; /* of the line itself */
    const struct pk_ranked_count *targets;
    size_t ntargets;
};

/*
 * Reads the location at *next and moves past it. Call targets go by falling count, and vtables by
 * name.
 */
struct pk_ranked_site pk_next_site(struct pk_sample_order *order, const struct pk_counts *counts,
                                   size_t *next);

/* The vtables at one location; none if it has none. */
struct pk_ranked_site pk_vtables_at(struct pk_sample_order *order, const struct pk_samples *samples,
                                    uint64_t location);

/* Writes "NAME:COUNT" for each target, between before and after. */
void pk_put_targets(struct pk_sink *sink, struct pk_ranked_site site, const char *before,
                    const char *after);

#endif
