/*
 * outline.h - what is hot in a profile: its functions and its call tree, whatever its kind.
 *
 * The terminal's tables, their JSON, the exports, the diff and the page are all drawn from this, so
 * they agree. Every count is in exactly one branch. Counters have no tree, only a branch below the
 * root for each function, so those branches are made only if they are asked for.
 */
#ifndef PK_ANALYSIS_OUTLINE_OUTLINE_H
#define PK_ANALYSIS_OUTLINE_OUTLINE_H

#include "analysis/outline/nodes.h"
#include "analysis/outline/tree.h"
#include "input/identify.h"
#include "profile/profile.h"

/* Stands for the target of an indirect call that left the profiled code. */
#define PK_UNKNOWN_TARGET UINT64_C(1)

struct pk_outline_options {
    bool of_heap;           /* the default if there are no counters */
    bool context_sensitive; /* likewise, if there are no other records */
    bool ignores_heap;
    bool with_lines;
    bool with_branches; /* even for counters */
    bool with_idle;     /* the functions that a sample profile lists only as symbols */
    unsigned nthreads;  /* 0 for one on each core */
};

/* How much of the program ran. Blocks are counters, and only those are known when they did not. */
struct pk_reach {
    uint64_t nfunctions, nfunctions_run;
    uint64_t nblocks, nblocks_run;
    uint64_t nmarked; /* functions that are hot or warm, without counts */
    uint64_t ncontexts;
};

/* One of a function's branches. They are adjacent, and go depth first. */
struct pk_occurrence {
    uint32_t branch;
    uint32_t outer; /* the nearest of them that is above it in the tree, counted from 1; or 0 */
};

struct pk_outline {
    struct pk_profile *profile; /* borrowed */
    struct pk_outline_options options;
    enum pk_kind kind;
    bool has_tree, has_entries;
    bool has_idle_of_binary; /* see sources.h */
    struct pk_reach reach;
    PK_VEC(struct pk_outline_function *) functions;
    struct pk_map by_md5;
    struct pk_call_tree tree;          /* not yet linked; its arena holds the functions too */
    struct pk_occurrence *occurrences; /* NULL for counters */
    struct pk_node_list samples;       /* the node of each branch, until the profile is changed */
};

/* Free it even if this fails. */
struct pk_error *pk_outline_init(struct pk_outline *outline, struct pk_profile *profile,
                                 struct pk_outline_options options);
void pk_outline_free(struct pk_outline *outline);

static inline struct pk_cost pk_outline_total(const struct pk_outline *outline)
{
    return outline->tree.branches.items[0]->total;
}

/* Few enough that what each one keeps for itself is small beside the outline. */
static inline unsigned pk_outline_nthreads(const struct pk_outline *outline)
{
    enum { ITEMS_PER_THREAD = 4096 };
    size_t nitems = outline->functions.count + outline->tree.branches.count;
    return (unsigned)PK_MIN(outline->options.nthreads, 1 + nitems / ITEMS_PER_THREAD);
}

/* Whether a function may be missing only because it has no samples. */
static inline bool pk_lacks_idle(const struct pk_outline *outline)
{
    return outline->kind == PK_KIND_SAMPLE && !outline->reach.nfunctions &&
           !outline->has_idle_of_binary;
}

/* Or NULL. */
static inline struct pk_outline_function *pk_outline_find(const struct pk_outline *outline,
                                                          uint64_t md5)
{
    return (struct pk_outline_function *)pk_map_get(&outline->by_md5, md5);
}

/* For the functions that lack a name. Binaries may have given the profile more since. */
void pk_outline_find_names(const struct pk_outline *outline);

enum pk_ranking { PK_BY_SELF, PK_BY_INCLUSIVE, PK_BY_ALLOCATIONS, PK_BY_LIFETIME };

/* Every function, the largest first. The caller frees the array. NULL if memory runs out. */
struct pk_keyed *pk_rank_functions(const struct pk_outline *outline, enum pk_ranking ranking);

/*
 * With counters, a function's lines have only its call targets until this adds the counters, each
 * with its index as its line. Call it once for a function. False if memory runs out.
 */
PK_MUST_USE bool pk_outline_list_counters(struct pk_outline *outline,
                                          struct pk_outline_function *function);

struct pk_target_visitor {
    bool (*is_known)(const void *context, uint64_t md5); /* on any thread, before any is added */
    bool (*add)(void *context, uint64_t md5);            /* in order, and perhaps repeatedly */
    void *context;
};

/* Adds the call targets of some functions, unless they are known. False if memory runs out. */
PK_MUST_USE bool pk_add_new_targets(struct pk_outline_function *const *functions, size_t count,
                                    unsigned nthreads, struct pk_target_visitor visitor);

/* For the file of each kind. All fail only if memory runs out. */
struct pk_outline_function *pk_outline_enter(struct pk_outline *outline, uint64_t md5);
PK_MUST_USE bool pk_outline_enter_targets(struct pk_outline *outline);
PK_MUST_USE bool pk_outline_sum_branches(struct pk_outline *outline);
PK_MUST_USE bool pk_outline_counters(struct pk_outline *outline);
PK_MUST_USE bool pk_outline_samples(struct pk_outline *outline);
PK_MUST_USE bool pk_outline_heap(struct pk_outline *outline);

#endif
