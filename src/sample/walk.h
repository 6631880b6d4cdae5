/*
 * walk.h - walking a tree from the top down, on several cores.
 *
 * A visitor handles one node, and then says which to visit below it. Threads share the work however
 * lopsided the tree is, and what the visitors write comes out as if one thread had walked it all,
 * depth first.
 */
#ifndef PK_SAMPLE_WALK_H
#define PK_SAMPLE_WALK_H

#include "sample/profile.h"

struct pk_visit {
    struct pk_node *node; /* may be NULL */
    void *other;          /* for the visitor, such as the node's partner in another tree */
};

/* One thread's share of a walk. */
struct pk_walker {
    unsigned thread;
    struct pk_sink out;
    PK_VEC(struct pk_visit) stack; /* a visitor's own additions are at the end, in their order */
};

/* False if memory runs out. No other thread is at work yet during the first visit. */
typedef bool pk_visitor(void *context, struct pk_walker *walk, struct pk_visit visit);

/* out may be NULL. Otherwise it is set to a memory sink, for the caller to free in any case. */
PK_MUST_USE bool pk_walk_tree(unsigned nthreads, struct pk_visit top, pk_visitor *visitor,
                              void *context, struct pk_sink *out);

/* The same, if the order of the visits and of their output does not matter. That is quicker. */
PK_MUST_USE bool pk_walk_in_any_order(unsigned nthreads, struct pk_visit top, pk_visitor *visitor,
                                      void *context, struct pk_sink *out);

/* A walk in order, for visitors that write nodes with pk_list_node(), which fill an empty list. */
PK_MUST_USE bool pk_walk_and_list(unsigned nthreads, struct pk_node *top, pk_visitor *visitor,
                                  void *context, pk_node_list *nodes);

static inline void pk_list_node(struct pk_walker *walk, const struct pk_node *node)
{
    pk_put(&walk->out, (const void *)&node, sizeof(void *));
}

PK_MUST_USE static inline bool pk_visit_later(struct pk_walker *walk, struct pk_node *node,
                                              void *other)
{
    return PK_VEC_PUSH(&walk->stack, (struct pk_visit){.node = node, .other = other});
}

PK_MUST_USE static inline bool pk_visit_children(struct pk_walker *walk,
                                                 const struct pk_children *children)
{
    if (!PK_VEC_RESERVE(&walk->stack, children->count))
        return false;
    for (size_t i = 0; i < children->count; i++)
        walk->stack.items[walk->stack.count++] = (struct pk_visit){.node = children->items[i]};
    return true;
}

/* Fills an empty list with the contexts that have samples, callers first. */
PK_MUST_USE bool pk_list_contexts_on(unsigned nthreads, struct pk_node *root,
                                     pk_node_list *contexts);

/* As pk_sum_of_blocks(). False if memory runs out. */
PK_MUST_USE bool pk_sum_blocks_on(unsigned nthreads, struct pk_node *root, uint64_t *sum);

#endif
