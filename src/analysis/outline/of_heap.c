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

/* Each item is an allocation's location and bytes, with the number of its function. */
typedef PK_VEC(struct pk_count) site_list;

static struct pk_outline_function *enter(struct pk_outline *outline, uint64_t md5)
{
    struct pk_outline_function *function = pk_outline_enter(outline, md5);
    if (!function || function->has_heap)
        return function;
    function->heap = pk_arena_zeros(&outline->tree.arena, 1, sizeof *function->heap);
    function->has_heap = function->heap != NULL;
    return function->has_heap ? function : NULL;
}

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
        like.function = enter(outline, frame->function);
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
                           struct pk_branch *branch, site_list *sites)
{
    const struct pk_cost cost = {pk_value_of(allocation, PK_HEAP_TOTAL_SIZE),
                                 pk_value_of(allocation, PK_HEAP_ALLOC_COUNT),
                                 pk_value_of(allocation, PK_HEAP_TOTAL_LIFETIME)};
    pk_cost_add(&branch->self, cost);
    if (!outline->options.with_lines || !allocation->stack->depth)
        return true;
    const struct pk_heap_frame *frame =
        outline->profile->stacks->frames.items[allocation->stack->frames[0]];
    return PK_VEC_PUSH(sites, (struct pk_count){.location = location_of(frame),
                                                .function = branch->function->number,
                                                .count = cost.count});
}

static int compare_functions(const void *a, const void *b)
{
    return PK_COMPARE(((const struct pk_count *)a)->function,
                      ((const struct pk_count *)b)->function);
}

/* A function gets all its sites at once, since each new one would move those after it. */
static bool add_lines(struct pk_outline *outline, struct pk_count *sites, size_t count)
{
    struct pk_tally tally = {.arena = &outline->tree.arena, .weight = 1};
    qsort(sites, count, sizeof *sites, compare_functions);
    for (size_t start = 0, end = 0; start < count; start = end) {
        uint64_t number = sites[start].function;
        for (; end < count && sites[end].function == number; end++)
            sites[end].function = PK_THE_LINE_ITSELF;
        pk_counts_add_unsorted(&outline->functions.items[number]->lines, sites + start, end - start,
                               &tally);
    }
    return !tally.out_of_memory;
}

bool pk_outline_heap(struct pk_outline *outline)
{
    const struct pk_heap_profile *profile = outline->profile->heap;
    struct listing *listings =
        calloc(pk_stack_number_limit(outline->profile->stacks) + 1, sizeof *listings);
    site_list sites = {0};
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
                ok = add_allocation(outline, allocation, listing->branch, &sites);
        }
    }
    free(listings);
    if (ok && sites.items)
        ok = add_lines(outline, sites.items, sites.count);
    free(sites.items);
    pk_map_free(&outline->tree.index);
    return ok && pk_outline_sum_branches(outline);
}
