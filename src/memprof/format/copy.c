/* copy.c - bringing a heap profile over to other tables of stacks and names. */
#include "memprof/format/read.h"

struct copying {
    struct pk_heap_profile *profile;
    struct pk_stack_adder adder;
    struct pk_arena allocations;
    const struct pk_heap_stacks *source_stacks;
    const struct pk_heap_stack **copies; /* by the number of the source's stack */
    pk_frame_numbers frames;
};

/* NULL if memory runs out. */
static const struct pk_heap_stack *copy_stack(struct copying *c, const struct pk_heap_stack *stack)
{
    if (c->copies[stack->number])
        return c->copies[stack->number];
    c->frames.count = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        const struct pk_heap_frame *frame = c->source_stacks->frames.items[stack->frames[i]];
        frame = pk_intern_frame(&c->adder, *frame, pk_text_of(frame->name ? frame->name : ""));
        if (!frame || !PK_VEC_PUSH(&c->frames, frame->number))
            return NULL;
    }
    return c->copies[stack->number] = pk_intern_stack(&c->adder, &c->frames);
}

static bool copy_function(struct copying *c, const struct pk_heap_function *from)
{
    struct pk_heap_function *to = pk_heap_function(c->profile, from->id);
    if (!to)
        return false;
    to->has_callees = from->has_callees;
    for (size_t i = 0; i < from->allocations.count; i++) {
        const struct pk_allocation *allocation = from->allocations.items[i];
        struct pk_heap_values values = pk_values_of(allocation);
        const struct pk_heap_stack *stack = copy_stack(c, allocation->stack);
        struct pk_allocation *made =
            pk_new_allocation(&c->allocations, stack, allocation->schema, &values, 0);
        if (!stack || !made || !PK_VEC_PUSH(&to->allocations, made))
            return false;
    }
    for (size_t i = 0; i < from->call_sites.count; i++) {
        const struct pk_heap_call_site *site = from->call_sites.items[i];
        const struct pk_heap_stack *stack = copy_stack(c, site->stack);
        struct pk_heap_call_site *made =
            stack ? pk_add_heap_call_site(&c->profile->arena, to, stack) : NULL;
        if (!made || !PK_VEC_APPEND(&made->callees, site->callees.items, site->callees.count))
            return false;
    }
    return true;
}

bool pk_heap_copy(const struct pk_heap_reader *reader, const struct pk_heap_profile *source,
                  const struct pk_heap_stacks *source_stacks, struct pk_heap_profile *profile)
{
    struct copying c = {.profile = profile,
                        .adder = pk_stack_adder_of(reader->stacks),
                        .allocations = {.lender = reader->lender},
                        .source_stacks = source_stacks};
    c.copies = calloc(pk_stack_number_limit(source_stacks) + 1, sizeof *c.copies);
    bool ok = c.copies != NULL;
    for (size_t i = 0; ok && i < source->functions.count; i++)
        ok = copy_function(&c, source->functions.items[i]);
    free(c.copies);
    free(c.frames.items);
    profile->evidence = source->evidence;
    return ok && pk_data_accesses_add(&profile->data, &source->data, reader->namer);
}
