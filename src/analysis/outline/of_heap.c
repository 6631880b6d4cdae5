/*
 * of_heap.c - the outline of a heap profile: the tree of its allocations' stacks.
 *
 * A file lists an allocation once for each frame up to the first that was not inlined. It counts
 * here only under the first function to list it, and once there if that is inlined into itself.
 */
#include "analysis/outline/outline.h"

struct listing {
    const struct pk_heap_function *owner;
    struct pk_branch *branch;
    uint32_t nrepeats, nseen;
};

static uint64_t location_of(const struct pk_heap_frame *frame)
{
    return pk_location(frame->line_offset, frame->column);
}

static bool add_stack(struct pk_outline *outline, const struct pk_heap_stack *stack,
                      struct listing *listing)
{
    const struct pk_heap_frame *const *frames = outline->profile->stacks->frames.items;
    for (size_t i = 0; i < stack->depth; i++) {
        listing->nrepeats += frames[stack->frames[i]]->function == listing->owner->id;
        if (!frames[stack->frames[i]]->is_inlined)
            break;
    }
    struct pk_branch like = {.parent = outline->tree.branches.items[0], .site = PK_NO_SITE};
    for (size_t i = PK_MAX(stack->depth, 1); i-- > 0;) {
        const struct pk_heap_frame unknown = {listing->owner->id};
        const struct pk_heap_frame *frame = stack->depth ? frames[stack->frames[i]] : &unknown;
        like.function = pk_outline_enter(outline, frame->function);
        like.is_inlined = frame->is_inlined;
        if (!like.function || !(like.parent = pk_find_or_add_branch(&outline->tree, like)))
            return false;
        like.function->is_profiled = true;
        like.site = location_of(frame);
    }
    listing->branch = like.parent;
    outline->reach.ncontexts++;
    return true;
}

static bool add_allocation(struct pk_outline *outline, const struct pk_allocation *allocation,
                           struct pk_branch *branch)
{
    const struct pk_cost cost = {pk_value_of(allocation, PK_HEAP_TOTAL_SIZE),
                                 pk_value_of(allocation, PK_HEAP_ALLOC_COUNT),
                                 pk_value_of(allocation, PK_HEAP_TOTAL_LIFETIME)};
    pk_cost_add(&branch->self, cost);
    if (!outline->options.with_lines || !allocation->stack->depth)
        return true;
    uint64_t *nbytes = pk_count_of(
        &branch->function->lines,
        location_of(outline->profile->stacks->frames.items[allocation->stack->frames[0]]),
        PK_THE_LINE_ITSELF, &outline->tree.arena);
    if (nbytes)
        *nbytes = pk_saturating_sum(*nbytes, cost.count);
    return nbytes != NULL;
}

bool pk_outline_heap(struct pk_outline *outline)
{
    const struct pk_heap_profile *profile = outline->profile->heap;
    struct listing *listings =
        calloc(pk_stack_number_limit(outline->profile->stacks) + 1, sizeof *listings);
    bool ok = listings != NULL;
    for (size_t i = 0; ok && i < profile->functions.count; i++) {
        const struct pk_heap_function *function = profile->functions.items[i];
        for (size_t j = 0; ok && j < function->allocations.count; j++) {
            const struct pk_allocation *allocation = function->allocations.items[j];
            struct listing *listing = &listings[allocation->stack->number];
            if (!listing->owner || (!allocation->stack->depth && listing->owner != function)) {
                *listing = (struct listing){function};
                ok = add_stack(outline, allocation->stack, listing);
            }
            if (ok && listing->owner == function &&
                listing->nseen++ % PK_MAX(listing->nrepeats, 1) == 0)
                ok = add_allocation(outline, allocation, listing->branch);
        }
    }
    free(listings);
    return ok;
}
