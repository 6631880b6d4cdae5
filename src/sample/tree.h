/*
 * tree.h - the one tree behind every sample profile.
 *
 * A node is a function reached through a call site of its parent, by one of two kinds of edge. An
 * inlinee is part of its parent's samples, and counts in their total. A callee is a calling
 * context, with samples of its own or none. The root's callees are the base profiles, so a profile
 * without contexts is a tree whose callees go one deep.
 *
 * Samples have one owner. To move them, take them out of their node, and then add them to another.
 */
#ifndef PK_SAMPLE_TREE_H
#define PK_SAMPLE_TREE_H

#include "base/ratio.h"
#include "sample/counts.h"

/* Frames of context and levels of inlining together. It bounds every recursion over a tree. */
enum { PK_MAX_DEPTH = 10000 };

enum pk_attribute {
    PK_WAS_INLINED = 1 << 0,
    PK_SHOULD_BE_INLINED = 1 << 1,
    PK_DUPLICATED_INTO_BASE = 1 << 2, /* the base profile has these samples too */
};

/* In the order of their arrival, until sorted. A zeroed struct is empty. */
struct pk_children {
    struct pk_node **items; /* a long array is followed by a hash table of indices into it */
    uint32_t count, capacity;
};

struct pk_samples {
    uint64_t total, head;
    uint64_t checksum; /* of the control flow, in a probe-based profile; else 0 */
    struct pk_counts body;
    struct pk_counts vtables; /* the types seen at virtual calls */
    struct pk_children inlinees;
    uint32_t attributes;
    bool exist;                 /* false in a context that only leads to others */
    struct pk_spinlock lock;    /* of the node, while several threads build one tree */
    bool has_stated_attributes; /* in text, where those of a repeat override the first */
};

struct pk_node {
    uint64_t location; /* of the call in the parent; 0 for a base profile */
    uint64_t function;
    struct pk_node *caller; /* of a context; NULL for the root and for inlinees */
    struct pk_children callees;
    struct pk_samples samples;
    uint32_t rank;  /* of the function's name; see order.h */
    uint32_t index; /* into the array of nodes that a pass keeps */
};

/*
 * Returns children->items[index], in a loop over all of them. Nodes lie all over memory, so it
 * prefetches those a few steps ahead, and the arrays of the next one. Step 0 fills that pipeline.
 */
static inline struct pk_node *pk_walk_to(const struct pk_children *children, size_t index)
{
    enum { LOOKAHEAD = 4 };
    for (size_t i = index ? index + LOOKAHEAD : 0; i <= index + LOOKAHEAD && i < children->count;
         i++)
        pk_prefetch(children->items[i], sizeof(struct pk_node));
    for (size_t i = index ? index + 1 : 0; i <= index + 1 && i < children->count; i++) {
        const struct pk_node *soon = children->items[i];
        __builtin_prefetch(soon->samples.body.items);
        __builtin_prefetch(soon->callees.count ? soon->callees.items
                                               : soon->samples.inlinees.items);
    }
    return children->items[index];
}

struct pk_node *pk_find_child(const struct pk_children *children, uint64_t location,
                              uint64_t function);

/* A node that is in no tree yet. NULL if memory runs out. */
struct pk_node *pk_new_node(uint64_t location, uint64_t function, struct pk_arena *arena);

/* These find the node or make it, and are NULL only if memory runs out. */
struct pk_node *pk_inlinee(struct pk_samples *samples, uint64_t location, uint64_t function,
                           struct pk_arena *arena);
struct pk_node *pk_callee(struct pk_node *caller, uint64_t location, uint64_t function,
                          struct pk_arena *arena);

/*
 * Moves a node, with all below it, to a caller that has no such callee. False if memory runs out.
 */
PK_MUST_USE bool pk_adopt_callee(struct pk_node *caller, struct pk_node *callee,
                                 struct pk_arena *arena);

/*
 * The same for many nodes, on several threads. It is false too if two of the callees are alike, and
 * the tree is then fit only to be freed.
 */
PK_MUST_USE bool pk_adopt_callees(struct pk_node *caller, struct pk_node *const *callees,
                                  size_t count, unsigned nthreads, struct pk_arena *arena);

/* Makes room for count children in all. False if memory runs out. */
PK_MUST_USE bool pk_reserve_children(struct pk_children *children, size_t count,
                                     struct pk_arena *arena);

/*
 * For a loop that looks up each of sources among children, and has come to sources->items[next]. It
 * prefetches the children that later sources will match.
 */
void pk_prefetch_partners(const struct pk_children *children, const struct pk_children *sources,
                          size_t next);

/* compare is given two pointers to items. */
void pk_sort_children(struct pk_children *children, int (*compare)(const void *, const void *));

/* For the root's many callees: a stable sort by key_of(), on several threads. False if memory runs
 * out. */
PK_MUST_USE bool pk_sort_bases(struct pk_node *root, unsigned nthreads,
                               uint64_t (*key_of)(const void *context, struct pk_node *base),
                               const void *context);

/*
 * Adds source, with its inlinees. Where checksums differ, the samples there are left out, unless
 * the tally keeps rivals. The first samples to arrive give the attributes. Source must not lie
 * within samples.
 */
void pk_samples_add(struct pk_samples *samples, const struct pk_samples *source,
                    struct pk_tally *tally);

static inline struct pk_samples pk_samples_take(struct pk_node *node)
{
    struct pk_samples taken = node->samples;
    node->samples = (struct pk_samples){0};
    return taken;
}

/* Adds samples that were taken from the same tree, with no weight; without a copy if it can. */
void pk_samples_give(struct pk_samples *samples, const struct pk_samples *taken,
                     struct pk_tally *tally);

/*
 * How often the function was entered. That is its head count if trusts_head and there is one.
 * Otherwise it is estimated from its first line, or from the calls inlined there.
 */
uint64_t pk_samples_entry_count(const struct pk_samples *samples, bool trusts_head);

static inline bool pk_checksums_differ(const struct pk_samples *a, const struct pk_samples *b)
{
    return a->checksum && b->checksum && a->checksum != b->checksum;
}

/* Removes the inlinees whose samples were taken. */
void pk_remove_emptied(struct pk_children *inlinees);

/* Scales every count of a node, its inlinees and its callees. */
void pk_scale_tree(struct pk_node *node, struct pk_scaler *scaler);

#endif
