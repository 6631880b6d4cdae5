/*
 * pk_gather_stacks() finds the distinct stacks and frames, and numbers the frames with the most
 * used first. pk_encode_stacks() then sorts the stacks like words in a dictionary, with the
 * outermost frame as the first letter, and stores of each only the frames that differ from its
 * neighbour's.
 */
#include "memprof/format/stack_array.h"

#include "memprof/wording.h"

enum { LOOKAHEAD = 8 };

static bool use_stack(struct pk_stack_array *array, const struct pk_heap_stack *stack)
{
    if (array->places[stack->number])
        return true;
    array->places[stack->number] = (uint32_t)array->stacks.count + 1;
    for (uint32_t i = 0; i < stack->depth; i++) {
        array->uses[stack->frames[i]].count++;
        array->uses[stack->frames[i]].position_sum += i;
    }
    return PK_VEC_PUSH(&array->stacks, (struct pk_keyed){.pointer = (void *)stack});
}

enum frame_key { BY_ID, BY_POSITION, BY_RISING_COUNT, BY_FALLING_COUNT };

/* The sort is stable, so the last key to be given is the one that matters most. */
static bool sort_frames(struct pk_keyed *frames, size_t count, enum frame_key key)
{
    for (size_t i = 0; i < count; i++) {
        const struct pk_frame_use *use = frames[i].pointer;
        const uint64_t keys[] = {use->id, use->position_sum, use->count, ~use->count};
        frames[i].key = keys[key];
    }
    return pk_sort_keyed(frames, count);
}

bool pk_gather_stacks(struct pk_stack_array *array, const struct pk_heap_profile *profile,
                      const struct pk_heap_stacks *table)
{
    array->uses = calloc(table->frames.count + 1, sizeof *array->uses);
    array->places = calloc((size_t)table->nstacks + 1, sizeof *array->places);
    bool ok = array->uses && array->places;
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct pk_heap_function *function = profile->functions.items[i];
        for (size_t j = 0; ok && j < function->allocations.count; j++) {
            pk_prefetch_allocations(function, j);
            ok = use_stack(array, function->allocations.items[j]->stack);
        }
        for (size_t j = 0; ok && j < function->call_sites.count; j++)
            ok = use_stack(array, function->call_sites.items[j]->stack);
    }
    for (size_t i = 0; ok && i < table->frames.count; i++) {
        struct pk_frame_use *use = &array->uses[i];
        if (!use->count)
            continue;
        use->frame = table->frames.items[i];
        use->id = pk_frame_id(use->frame);
        ok = PK_VEC_PUSH(&array->frames, (struct pk_keyed){.pointer = use});
    }
    struct pk_keyed *frames = array->frames.items;
    size_t count = array->frames.count;
    ok = ok && sort_frames(frames, count, BY_ID) && sort_frames(frames, count, BY_POSITION) &&
         sort_frames(frames, count, BY_FALLING_COUNT);
    for (size_t i = 0; ok && i < count; i++)
        ((struct pk_frame_use *)frames[i].pointer)->index = (uint32_t)i;
    return ok;
}

struct ranking {
    uint32_t *ranks; /* by frame number, from 1; 0 stands for the end of a stack */
    unsigned nbits;  /* of the highest */
};

/* The alphabet of that dictionary: rare frames come first. */
static bool rank_frames(const struct pk_stack_array *array, struct ranking *ranking)
{
    PK_VEC(struct pk_keyed) order = {0};
    bool ok = PK_VEC_APPEND(&order, array->frames.items, array->frames.count) &&
              sort_frames(order.items, order.count, BY_ID) &&
              sort_frames(order.items, order.count, BY_RISING_COUNT);
    for (size_t i = 0; ok && i < order.count; i++)
        ranking->ranks[((struct pk_frame_use *)order.items[i].pointer)->frame->number] =
            (uint32_t)i + 1;
    ranking->nbits = 64U - (unsigned)__builtin_clzll(order.count | 1);
    free(order.items);
    return ok;
}

/*
 * Sorts distinct stacks that agree in their nshared outermost frames. Comparing stacks frame by
 * frame would miss the cache at each step. So the ranks of as many further frames as fit are packed
 * into a key for a radix sort, and only stacks with equal keys are looked at again. A key holds two
 * frames at least, so the recursion is at most half as deep as a stack.
 */
static bool sort_stacks(struct pk_keyed *stacks, size_t count, size_t nshared,
                        const struct ranking *ranking)
{
    size_t nlevels = 64 / ranking->nbits;
    for (size_t i = 0; i < count; i++) {
        const struct pk_heap_stack *stack = stacks[i].pointer;
        if (i + LOOKAHEAD < count)
            __builtin_prefetch(stacks[i + LOOKAHEAD].pointer);
        uint64_t key = 0;
        for (size_t level = nshared; level < nshared + nlevels; level++)
            key = key << ranking->nbits |
                  (level < stack->depth ? ranking->ranks[stack->frames[stack->depth - 1 - level]]
                                        : 0);
        stacks[i].key = key;
    }
    bool ok = pk_sort_keyed(stacks, count);
    for (size_t start = 0, end = 0; ok && start < count; start = end) {
        while (end < count && stacks[end].key == stacks[start].key)
            end++;
        ok = end - start == 1 ||
             sort_stacks(stacks + start, end - start, nshared + nlevels, ranking);
    }
    return ok;
}

static size_t count_shared(const struct pk_heap_stack *a, const struct pk_heap_stack *b)
{
    size_t count = 0;
    while (count < PK_MIN(a->depth, b->depth) &&
           a->frames[a->depth - 1 - count] == b->frames[b->depth - 1 - count])
        count++;
    return count;
}

/* The array is built backwards, so that what a stack shares is already there. */
static bool append_stacks(struct pk_stack_array *array)
{
    /* The word that holds each frame of the last stack, from the outermost. */
    uint32_t *level_at = calloc(PK_MAX_STACK_DEPTH, sizeof *level_at);
    bool ok = level_at != NULL;
    const struct pk_heap_stack *last = NULL;
    for (size_t i = array->stacks.count; ok && i-- > 0;) {
        const struct pk_heap_stack *stack = array->stacks.items[i].pointer;
        if (i >= LOOKAHEAD)
            pk_prefetch(array->stacks.items[i - LOOKAHEAD].pointer,
                        (size_t)3 * PK_CACHE_LINE_NBYTES);
        size_t nshared = last ? count_shared(last, stack) : 0;
        ok = PK_VEC_RESERVE(&array->words, stack->depth + 2);
        if (!ok)
            break;
        uint32_t *words = array->words.items;
        size_t next = array->words.count;
        if (nshared) {
            words[next] = level_at[nshared - 1] - (uint32_t)next;
            next++;
        }
        for (size_t level = nshared; level < stack->depth; level++) {
            level_at[level] = (uint32_t)next;
            words[next++] = array->uses[stack->frames[stack->depth - 1 - level]].index;
        }
        array->starts[stack->number] = (uint32_t)next;
        words[next] = stack->depth;
        array->words.count = next + 1;
        last = stack;
    }
    free(level_at);
    return ok;
}

struct pk_error *pk_encode_stacks(struct pk_stack_array *array, const struct pk_heap_stacks *table)
{
    struct ranking ranking = {.ranks = calloc(table->frames.count + 1, sizeof *ranking.ranks)};
    array->starts = calloc((size_t)table->nstacks + 1, sizeof *array->starts);
    bool ok = ranking.ranks && array->starts && rank_frames(array, &ranking) &&
              sort_stacks(array->stacks.items, array->stacks.count, 0, &ranking) &&
              append_stacks(array);
    free(ranking.ranks);
    if (!ok)
        return pk_error_nomem();
    if (array->words.count > INT32_MAX)
        return pk_error_of(PK_ERR_UNSUPPORTED, PK_CODE_HEAP_VERSION,
                           PK_SAY_TOO_LARGE ": the stacks pass the format's "
                                            "limit of 2^31 words, which version 2 does not have");
    return NULL;
}

void pk_stack_array_free(struct pk_stack_array *array)
{
    free(array->uses);
    free(array->frames.items);
    free(array->stacks.items);
    free(array->places);
    free(array->starts);
    free(array->words.items);
}
