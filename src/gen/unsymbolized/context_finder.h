/*
 * context_finder.h - from a list of frames to its node in the profile's trie.
 *
 * A frame is a function and the location of its call to the next. Each thread has a finder, and all
 * build one trie. Meanwhile a node's callees and samples may be used only under its lock.
 */
#ifndef PK_GEN_UNSYMBOLIZED_CONTEXT_FINDER_H
#define PK_GEN_UNSYMBOLIZED_CONTEXT_FINDER_H

#include "gen/unsymbolized/unsymbolized.h"

enum { PK_NFRAME_BUCKETS = 256 };

/* A failure sticks, and makes later results NULL. */
struct pk_context_finder {
    const struct pk_scopes *scopes;
    struct pk_node *root;
    struct pk_arena *arena;
    struct pk_depth_limits limits;
    struct pk_error *err;

    /* Beyond those that are in use, these two lists keep what the last context had. */
    PK_VEC(struct pk_context_frame) frames;
    PK_VEC(struct pk_context_call) calls;
    size_t nframes, ncalls;
    uint32_t buckets[PK_NFRAME_BUCKETS]; /* by a frame's hash: the last one's index, plus 1 */
    pk_frame_list shortened;
    pk_node_list last_nodes; /* for each frame that was last shortened, the node that has it */
};

/* For a zeroed finder, after pk_sample_prepare_threads(). */
void pk_start_finder(struct pk_context_finder *finder, const struct pk_unsymbolized *unsymbolized,
                     unsigned thread);

/* Starts a new list of callers. */
static inline void pk_drop_callers(struct pk_context_finder *finder)
{
    finder->nframes = finder->ncalls = 0;
}

/*
 * Appends to the callers the inlined calls that lead to a scope, and then a call at a location in
 * it. A NULL scope cuts off the callers so far.
 */
void pk_add_caller(struct pk_context_finder *finder, const struct pk_scope *scope,
                   uint64_t location);

/* The context of a scope that the callers have called. */
struct pk_node *pk_context_for(struct pk_context_finder *finder, const struct pk_scope *scope);

void pk_context_finder_free(struct pk_context_finder *finder);

/* After a failure, the finder is fit only to be freed. */
static inline struct pk_error *pk_take_failure(struct pk_context_finder *finder)
{
    struct pk_error *err = finder->err;
    finder->err = NULL;
    return err;
}

static inline bool pk_finder_allocated(struct pk_context_finder *finder, bool ok)
{
    if (!ok && !finder->err)
        finder->err = pk_error_nomem();
    return !finder->err;
}

#endif
