/*
 * context_finder.c - finding most contexts in one step. Start at context_at().
 *
 * A context may have hundreds of frames, but shares nearly all with the last one. So the frames
 * stay in their list, and each remembers its node. Recursion is what makes this hard, since
 * compressing it can change the whole list. But a frame that is the first of its kind ends no
 * repeat, so it only extends the context before it. Just the others need pk_shorten_frames() and a
 * walk down the trie.
 */
#include "gen/unsymbolized/context_finder.h"

/* In place of a frame's function, where the context starts anew. */
#define CUT PK_THE_LINE_ITSELF

struct pk_context_frame {
    uint64_t function, location;
    struct pk_node *context; /* of the function, as the frames before call it; or NULL */
    uint32_t start;          /* the index after the last cut */
    uint32_t first;          /* the index of the first equal frame */
    uint32_t older;          /* in that one: what its bucket had before */
};

struct pk_context_call {
    const struct pk_scope *scope;
    uint64_t location;
    size_t end; /* of its frames */
};

void pk_start_finder(struct pk_context_finder *finder, const struct pk_unsymbolized *unsymbolized,
                     unsigned thread)
{
    finder->scopes = unsymbolized->scopes;
    finder->root = &unsymbolized->profile->root;
    finder->arena = pk_thread_arena(unsymbolized->profile, thread);
    finder->limits = unsymbolized->options->limits;
}

static uint32_t *bucket_of(struct pk_context_finder *finder, uint64_t function, uint64_t location)
{
    return &finder->buckets[pk_scramble(function ^ location) % PK_NFRAME_BUCKETS];
}

/* Forgets the frames and calls that are not in use. */
static void forget_rest(struct pk_context_finder *finder)
{
    while (finder->frames.count > finder->nframes) {
        const struct pk_context_frame *frame = &finder->frames.items[--finder->frames.count];
        if (frame->first == finder->frames.count)
            *bucket_of(finder, frame->function, frame->location) = frame->older;
    }
    while (finder->calls.count &&
           finder->calls.items[finder->calls.count - 1].end > finder->nframes)
        finder->calls.count--;
}

static void push(struct pk_context_finder *finder, uint64_t function, uint64_t location)
{
    uint32_t index = (uint32_t)finder->nframes;
    struct pk_context_frame added = {.function = function, .location = location, .first = index};
    if (index < finder->frames.count && finder->frames.items[index].function == function) {
        if (finder->frames.items[index].location == location) {
            finder->nframes++;
            return;
        }
        added.context = finder->frames.items[index].context;
    }
    forget_rest(finder);
    if (!pk_finder_allocated(finder, PK_VEC_RESERVE(&finder->frames, 1)))
        return;
    struct pk_context_frame *frames = finder->frames.items;
    uint32_t *bucket = bucket_of(finder, function, location);
    for (uint32_t link = *bucket; link && added.first == index; link = frames[link - 1].older)
        if (frames[link - 1].function == function && frames[link - 1].location == location)
            added.first = link - 1;
    if (added.first == index) {
        added.older = *bucket;
        *bucket = index + 1;
    }
    if (function == CUT)
        added.start = index + 1;
    else if (index)
        added.start = frames[index - 1].start;
    frames[finder->frames.count++] = added;
    finder->nframes++;
}

/* A call that has no probe cuts the context, and so does one that resumes a coroutine. */
static void add_inlined_calls(struct pk_context_finder *finder, const struct pk_scope *scope)
{
    if (scope->caller) {
        add_inlined_calls(finder, scope->caller);
        push(finder, scope->caller->function, pk_plain_location(finder->scopes, scope->call));
    } else if (scope->is_inlined || scope->is_resumed) {
        push(finder, CUT, 0);
    }
}

void pk_add_caller(struct pk_context_finder *finder, const struct pk_scope *scope,
                   uint64_t location)
{
    if (finder->ncalls < finder->calls.count) {
        const struct pk_context_call *last = &finder->calls.items[finder->ncalls];
        if (last->scope == scope && last->location == location) {
            finder->nframes = last->end;
            finder->ncalls++;
            return;
        }
    }
    finder->calls.count = finder->ncalls;
    if (scope)
        add_inlined_calls(finder, scope);
    push(finder, scope ? scope->function : CUT, location);
    const struct pk_context_call call = {
        .scope = scope, .location = location, .end = finder->nframes};
    pk_finder_allocated(finder, PK_VEC_PUSH(&finder->calls, call));
    finder->ncalls = finder->calls.count;
}

/* NULL if the caller is. */
static struct pk_node *callee_of(struct pk_context_finder *finder, struct pk_node *caller,
                                 uint64_t location, uint64_t function)
{
    if (!caller)
        return NULL;
    pk_spin_lock(&caller->samples.lock);
    struct pk_node *callee = pk_callee(caller, location, function, finder->arena);
    pk_spin_unlock(&caller->samples.lock);
    pk_finder_allocated(finder, callee);
    return callee;
}

/* Follows the shortened frames, from the deepest node that they share with the last. */
static struct pk_node *walk_down(struct pk_context_finder *finder, uint64_t function)
{
    pk_node_list *nodes = &finder->last_nodes;
    if (!pk_finder_allocated(finder, PK_VEC_RESERVE(nodes, finder->shortened.count)))
        return NULL;
    struct pk_node *node = finder->root;
    uint64_t location = 0;
    for (size_t i = 0; node && i < finder->shortened.count; i++) {
        const struct pk_context_frame *frame = &finder->frames.items[finder->shortened.items[i]];
        if (i == nodes->count || nodes->items[i]->function != frame->function ||
            nodes->items[i]->location != location) {
            nodes->items[i] = callee_of(finder, node, location, frame->function);
            nodes->count = i + 1;
        }
        node = nodes->items[i];
        location = frame->location;
    }
    return callee_of(finder, node, location, function);
}

static struct pk_node *shorten_and_find(struct pk_context_finder *finder, size_t start, size_t end,
                                        uint64_t function)
{
    pk_frame_list *shortened = &finder->shortened;
    shortened->count = 0;
    if (!pk_finder_allocated(finder, PK_VEC_RESERVE(shortened, end - start)))
        return NULL;
    for (size_t i = start; i < end; i++)
        shortened->items[i - start] = finder->frames.items[i].first;
    shortened->count = end - start;
    pk_shorten_frames(shortened, finder->limits);
    if (shortened->count + 2 <= PK_MAX_DEPTH)
        return walk_down(finder, function);
    finder->err = pk_error_of(PK_ERR_UNSUPPORTED, PK_CODE_CONTEXT_TOO_DEEP,
                              "a context has %zu frames, and the limit is %d", shortened->count + 1,
                              PK_MAX_DEPTH - 1);
    return NULL;
}

/* The context of a function that the first nframes frames have called. */
static struct pk_node *context_at(struct pk_context_finder *finder, size_t nframes,
                                  uint64_t function)
{
    struct pk_context_frame *last = nframes ? &finder->frames.items[nframes - 1] : NULL;
    if (!last || last->function == CUT)
        return callee_of(finder, finder->root, 0, function);
    size_t depth = nframes - last->start;
    if (last->first != nframes - 1 || depth > (uint64_t)finder->limits.nframes ||
        depth + 2 > PK_MAX_DEPTH)
        return shorten_and_find(finder, last->start, nframes, function);
    if (!last->context)
        last->context = context_at(finder, nframes - 1, last->function);
    return callee_of(finder, last->context, last->location, function);
}

struct pk_node *pk_context_for(struct pk_context_finder *finder, const struct pk_scope *scope)
{
    size_t ncallers = finder->nframes;
    add_inlined_calls(finder, scope);
    struct pk_node *context =
        finder->err ? NULL : context_at(finder, finder->nframes, scope->function);
    finder->nframes = ncallers;
    return context;
}

void pk_context_finder_free(struct pk_context_finder *finder)
{

    free(finder->frames.items);
    free(finder->calls.items);
    free(finder->shortened.items);
    free((void *)finder->last_nodes.items);
}
