#include "gen/unsymbolized/context_finder.h"

static const struct pk_node *frame_at(const pk_frame_list *frames, size_t index)
{
    return (const struct pk_node *)(uintptr_t)frames->items[index]; // NOLINT(*-no-int-to-ptr)
}

static const struct pk_node *frame_of(struct pk_context_finder *finder, uint64_t function,
                                      uint64_t location)
{
    return pk_callee(&finder->all_frames, location, function, &finder->arena);
}

static void push(struct pk_context_finder *finder, pk_frame_list *frames,
                 const struct pk_node *frame)
{
    pk_finder_allocated(finder, frame && PK_VEC_PUSH(frames, (uintptr_t)frame));
}

/* A call that has no probe cuts the context, and so does one that resumes a coroutine. */
static void add_inlined_calls(struct pk_context_finder *finder, pk_frame_list *frames,
                              struct pk_scope *scope)
{
    if (!scope->caller) {
        frames->count = scope->is_inlined || scope->is_resumed ? 0 : frames->count;
        return;
    }
    add_inlined_calls(finder, frames, scope->caller);
    if (!scope->frame)
        scope->frame = frame_of(finder, scope->caller->function,
                                pk_plain_location(finder->scopes, scope->call));
    push(finder, frames, scope->frame);
}

void pk_add_caller(struct pk_context_finder *finder, struct pk_scope *scope, uint64_t location)
{
    add_inlined_calls(finder, &finder->callers, scope);
    push(finder, &finder->callers, frame_of(finder, scope->function, location));
}

/*
 * Finds the node of the frames and then the function. Contexts come in the order of their stacks,
 * so it starts from the deepest node that this one shares with the last.
 */
static struct pk_node *walk_down(struct pk_context_finder *finder, uint64_t function)
{
    const pk_frame_list *frames = &finder->frames;
    pk_node_list *nodes = &finder->last_nodes;
    size_t nshared = 0;
    while (nshared < PK_MIN(frames->count, nodes->count) &&
           frames->items[nshared] == finder->last_frames.items[nshared])
        nshared++;
    struct pk_node *node = nshared ? nodes->items[nshared - 1] : &finder->profile->root;
    for (nodes->count = nshared; node;) {
        size_t depth = nodes->count;
        node = pk_callee(node, depth ? frame_at(frames, depth - 1)->location : 0,
                         depth < frames->count ? frame_at(frames, depth)->function : function,
                         &finder->profile->arena);
        if (depth == frames->count)
            break;
        if (node && !PK_VEC_PUSH(nodes, node))
            node = NULL;
    }
    pk_frame_list spare = finder->last_frames;
    finder->last_frames = finder->frames;
    finder->frames = spare;
    return pk_finder_allocated(finder, node) ? node : NULL;
}

struct pk_node *pk_context_for(struct pk_context_finder *finder, struct pk_scope *scope)
{
    pk_frame_list *frames = &finder->frames;
    frames->count = 0;
    pk_finder_allocated(finder,
                        PK_VEC_APPEND(frames, finder->callers.items, finder->callers.count));
    add_inlined_calls(finder, frames, scope);
    pk_shorten_frames(frames, finder->limits);
    if (frames->count + 2 > PK_MAX_DEPTH && !finder->err)
        finder->err = pk_error_of(PK_ERR_UNSUPPORTED, PK_CODE_CONTEXT_TOO_DEEP,
                                  "a context has %zu frames, and the limit is %d",
                                  frames->count + 1, PK_MAX_DEPTH - 1);
    return finder->err ? NULL : walk_down(finder, scope->function);
}

const struct pk_node *pk_site_of(struct pk_context_finder *finder, struct pk_scope *scope)
{
    if (!scope->caller)
        return &finder->all_sites;
    if (!scope->site) {
        struct pk_node *outer = (struct pk_node *)pk_site_of(finder, scope->caller);
        if (!finder->err)
            scope->site = pk_callee(outer, scope->call, scope->caller->function, &finder->arena);
        pk_finder_allocated(finder, scope->site);
    }
    return scope->site;
}

struct pk_error *pk_context_finder_close(struct pk_context_finder *finder)
{
    free(finder->callers.items);
    free(finder->frames.items);
    free(finder->last_frames.items);
    free((void *)finder->last_nodes.items);
    pk_arena_free(&finder->arena);
    return finder->err;
}
