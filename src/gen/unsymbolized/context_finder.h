/*
 * context_finder.h - from a list of frames to its node in the profile's trie.
 *
 * A frame is a function and the location of its call to the next. Each distinct one is stored once,
 * so that finding recursion compares single words.
 */
#ifndef PK_GEN_UNSYMBOLIZED_CONTEXT_FINDER_H
#define PK_GEN_UNSYMBOLIZED_CONTEXT_FINDER_H

#include "gen/binary/scopes.h"
#include "gen/count/stacks.h"

/* Zeroed at first, but for the first three. A failure sticks, and makes later results NULL. */
struct pk_context_finder {
    struct pk_scopes *scopes;
    struct pk_sample_profile *profile;
    struct pk_depth_limits limits;

    pk_frame_list callers; /* outermost first; set its count to 0 to start again */
    struct pk_error *err;

    pk_frame_list frames, last_frames;
    pk_node_list last_nodes; /* for each of the last frames, the node that makes its call */
    struct pk_node all_frames, all_sites; /* roots, whose callees serve only as sets */
    struct pk_arena arena;
};

/*
 * Appends to callers the inlined calls that lead to a scope, and then a call at a location in it.
 */
void pk_add_caller(struct pk_context_finder *finder, struct pk_scope *scope, uint64_t location);

/* The context of a scope that the callers have called. */
struct pk_node *pk_context_for(struct pk_context_finder *finder, struct pk_scope *scope);

/* Equal for scopes that were inlined through the same calls, whatever function each is. */
const struct pk_node *pk_site_of(struct pk_context_finder *finder, struct pk_scope *scope);

/* Returns the failure, if any. */
struct pk_error *pk_context_finder_close(struct pk_context_finder *finder);

static inline bool pk_finder_allocated(struct pk_context_finder *finder, bool ok)
{
    if (!ok && !finder->err)
        finder->err = pk_error_nomem();
    return !finder->err;
}

#endif
