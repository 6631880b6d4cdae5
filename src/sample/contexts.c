#include "sample/contexts.h"

static const char separator[] = " @ ";

void pk_put_location(struct pk_sink *sink, uint64_t location)
{
    pk_put_decimal(sink, pk_line_of(location));
    if (pk_discriminator_of(location)) {
        pk_put_byte(sink, '.');
        pk_put_decimal(sink, pk_discriminator_of(location));
    }
}

/* '@' is rare in names, so it is the quickest thing to search for. */
static struct pk_text cut_frame(struct pk_text *context)
{
    struct pk_text frame = *context;
    for (struct pk_text rest = frame; rest.length;) {
        struct pk_text before = pk_text_cut(&rest, '@');
        if (before.length && before.data[before.length - 1] == ' ' && pk_text_starts(rest, ' ')) {
            *context = pk_text_from(rest, 1);
            return (struct pk_text){frame.data,
                                    (size_t)(context->data - frame.data) - strlen(separator)};
        }
    }
    *context = pk_text_from(frame, frame.length);
    return frame;
}

struct pk_text pk_take_frame(struct pk_text *context, uint64_t *location)
{
    struct pk_text frame = cut_frame(context);
    struct pk_text name;
    struct pk_text place;
    *location = 0;
    if (!pk_text_split_last(frame, ':', &name, &place))
        return frame;
    bool is_negative = pk_take_char(&place, '-'); /* a call above the function's first line */
    uint64_t call;
    if (!pk_take_location(&place, &call) || place.length)
        return frame;
    *location = is_negative ? pk_location(-pk_line_of(call), pk_discriminator_of(call)) : call;
    return name;
}

void pk_put_context(struct pk_sink *sink, struct pk_functions *functions,
                    const struct pk_node *context)
{
    if (context->caller->caller) {
        pk_put_context(sink, functions, context->caller);
        pk_put_byte(sink, ':');
        pk_put_location(sink, context->location);
        pk_put_string(sink, separator);
    }
    pk_put_function(sink, pk_functions_name(functions, context->function), context->function);
}

struct pk_node *pk_find_context(struct pk_sample_profile *profile, struct pk_text text)
{
    struct pk_node *node = text.length ? &profile->root : NULL;
    for (uint64_t call = 0, next_call; node && text.length; call = next_call)
        node = pk_find_child(&node->callees, call, pk_md5(pk_take_frame(&text, &next_call)));
    return node;
}

bool pk_list_contexts(const struct pk_node *top, uint64_t function, pk_node_list *contexts)
{
    for (size_t i = 0; i < top->callees.count; i++) {
        struct pk_node *callee = top->callees.items[i];
        bool is_wanted = callee->samples.exist &&
                         (function == PK_EVERY_FUNCTION || callee->function == function);
        if ((is_wanted && !PK_VEC_PUSH(contexts, callee)) ||
            !pk_list_contexts(callee, function, contexts))
            return false;
    }
    return true;
}

size_t pk_context_depth(const struct pk_node *context)
{
    size_t depth = 0;
    for (; context->caller; context = context->caller)
        depth++;
    return depth;
}

struct pk_node *pk_context_tail(struct pk_node *root, const struct pk_node *context, size_t nframes,
                                struct pk_arena *arena)
{
    if (nframes <= 1 || !context->caller->caller)
        return pk_callee(root, 0, context->function, arena);
    struct pk_node *caller = pk_context_tail(root, context->caller, nframes - 1, arena);
    return caller ? pk_callee(caller, context->location, context->function, arena) : NULL;
}

/* Copies the shape of a subtree into a detached one, and moves its samples there. */
static bool detach(struct pk_node *to, struct pk_node *from, struct pk_arena *arena)
{
    to->samples = pk_samples_take(from);
    for (size_t i = 0; i < from->callees.count; i++) {
        struct pk_node *callee = from->callees.items[i];
        struct pk_node *copy = pk_callee(to, callee->location, callee->function, arena);
        if (!copy || !detach(copy, callee, arena))
            return false;
    }
    return true;
}

static bool attach(struct pk_sample_profile *profile, struct pk_node *to,
                   const struct pk_node *from, const struct pk_listener *listener)
{
    struct pk_tally tally = pk_sample_tally(profile, 1);
    if (from->samples.exist)
        pk_samples_give(&to->samples, &from->samples, &tally);
    bool ok = pk_sample_report(profile, to, &tally, "promoting", listener);
    for (size_t i = 0; ok && i < from->callees.count; i++) {
        const struct pk_node *callee = from->callees.items[i];
        struct pk_node *twin = pk_callee(to, callee->location, callee->function, &profile->arena);
        ok = twin && attach(profile, twin, callee, listener);
    }
    return ok;
}

/* With recursion the old and new places overlap, so everything leaves before anything arrives. */
struct pk_node *pk_promote_context(struct pk_sample_profile *profile, struct pk_node *context,
                                   const struct pk_listener *listener)
{
    struct pk_node *base = pk_callee(&profile->root, 0, context->function, &profile->arena);
    if (!base || base == context)
        return base;
    struct pk_arena scratch = {0};
    struct pk_node in_transit = {0};
    bool ok =
        detach(&in_transit, context, &scratch) && attach(profile, base, &in_transit, listener);
    pk_arena_free(&scratch);
    return ok ? base : NULL;
}
