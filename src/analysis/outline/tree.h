/*
 * tree.h - who called whom and at what cost, in the same terms for every kind of profile.
 *
 * A branch is a function as reached along one path. Every branch is made after its parent, so a
 * plain loop over them goes top down, and a backward one bottom up.
 */
#ifndef PK_ANALYSIS_OUTLINE_TREE_H
#define PK_ANALYSIS_OUTLINE_TREE_H

#include "base/map.h"
#include "base/names.h"
#include "base/ratio.h"
#include "sample/counts.h"

struct pk_cost {
    uint64_t count;                  /* the sum of counters, the weight of samples, or bytes */
    uint64_t nallocations, lifetime; /* in a heap profile; the second is their sum in ms */
};

static inline void pk_cost_add(struct pk_cost *sum, struct pk_cost cost)
{
    sum->count = pk_saturating_sum(sum->count, cost.count);
    sum->nallocations = pk_saturating_sum(sum->nallocations, cost.nallocations);
    sum->lifetime = pk_saturating_sum(sum->lifetime, cost.lifetime);
}

static inline uint64_t pk_mean_lifetime(struct pk_cost cost)
{
    return cost.nallocations ? cost.lifetime / cost.nallocations : 0;
}

/* A function, with its costs over all of its branches. */
struct pk_outline_function {
    uint64_t md5;
    const struct pk_name *name; /* or NULL */
    uint64_t self;
    uint64_t total; /* with all that it called, and recursion counted once */
    union {         /* by the kind of the profile */
        uint64_t nentries;
        uint64_t checksum; /* of its control flow, if samples are by probes */
        struct pk_heap_costs {
            struct pk_cost self, total;
        } *heap; /* those two in full */
    };
    struct pk_counts lines;            /* with call targets; see pk_outline_list_counters() */
    struct pk_function_source *source; /* or NULL; see sources.h */
    uint32_t number;                   /* its place in its outline's list */
    uint32_t nbranches;
    uint32_t first; /* the index of its first occurrence or, for counters, of its first record */
    bool has_heap;
    bool is_profiled;  /* the profile has counts for it, if only zeros, and does not just name it */
    bool is_marked;    /* as hot or warm, in place of counts */
    bool is_in_binary; /* one of those that gave sources */
};

static inline struct pk_cost pk_self_cost(const struct pk_outline_function *function)
{
    return function->has_heap ? function->heap->self : (struct pk_cost){.count = function->self};
}

static inline struct pk_cost pk_total_cost(const struct pk_outline_function *function)
{
    return function->has_heap ? function->heap->total : (struct pk_cost){.count = function->total};
}

struct pk_branch {
    struct pk_outline_function *function; /* NULL for the root */
    struct pk_branch *parent, *first_child, *next_sibling;
    uint64_t site; /* the location of the call in the parent, or PK_NO_SITE */
    struct pk_cost self, total;
    uint32_t number; /* its place in the list */
    bool is_inlined;
};

#define PK_NO_SITE UINT64_MAX

/* A zeroed struct can be freed or started. */
struct pk_call_tree {
    PK_VEC(struct pk_branch *) branches; /* the root comes first */
    struct pk_keyed *hottest;            /* them all by falling total, parents first; once linked */
    struct pk_map index;
    struct pk_arena arena;
};

/* These three are NULL only if memory runs out. The first makes the root. */
struct pk_branch *pk_call_tree_start(struct pk_call_tree *tree);

/* Takes the parent, function, site and is_inlined from like. */
struct pk_branch *pk_add_branch(struct pk_call_tree *tree, struct pk_branch like);

/* The same, unless this function has made such a branch before. */
struct pk_branch *pk_find_or_add_branch(struct pk_call_tree *tree, struct pk_branch like);

/* Below the root, with all of the function's cost. False if memory runs out. */
PK_MUST_USE bool pk_add_lone_branch(struct pk_call_tree *tree,
                                    struct pk_outline_function *function);

void pk_call_tree_free(struct pk_call_tree *tree);

/* Sets each total from the own costs. */
void pk_call_tree_sum(struct pk_call_tree *tree);

/* Lists the children of each branch, by falling total. False if memory runs out. */
PK_MUST_USE bool pk_call_tree_link(struct pk_call_tree *tree);

/*
 * Each of these fills and links an empty tree, whose root has one child: the function, with its
 * total. Call sites are left out. They are false if memory runs out.
 *
 * With NULL for the function, the first copies the whole tree.
 * Callers are followed up to max_depth, and only while they have min_count.
 */
PK_MUST_USE bool pk_find_callees(const struct pk_call_tree *tree,
                                 struct pk_outline_function *function,
                                 struct pk_call_tree *callees);
PK_MUST_USE bool pk_find_callers(const struct pk_call_tree *tree,
                                 struct pk_outline_function *function, size_t max_depth,
                                 uint64_t min_count, struct pk_call_tree *callers);

#endif
