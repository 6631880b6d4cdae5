#include "memprof/format/frame_uses.h"

#include "base/piles.h"
#include "memprof/entries.h"

enum { RANGE_LENGTH = 1 << 10, MAX_NTALLIES = 1 << 12, LOOKAHEAD = 8 };

/*
 * A thread counts into a small cache of these, and adds one to the shared counts only when another
 * frame needs its place. So threads do not fight over common frames, nor each need room for all.
 */
struct tally {
    uint32_t frame;
    uint64_t count, position_sum;
};

enum frame_key { BY_ID, BY_POSITION, BY_RISING_COUNT, BY_FALLING_COUNT };

struct finder {
    struct pk_frame_uses *found;
    unsigned nthreads;
    struct pk_arena *arena;
    const struct pk_heap_stacks *table;
    _Atomic(const struct pk_heap_stack *) *used; /* by stack number */
    size_t *nused_before;                        /* each range of those */
    struct tally *tallies;
    size_t ntallies; /* for each thread; a power of two */

    struct pk_keyed *sorted; /* the frames that are being put in order */
    enum frame_key key;
};

static void mark_stacks(void *context, struct pk_heap_span span)
{
    const struct finder *f = context;
    for (size_t i = span.start; i < span.end; i++) {
        const struct pk_heap_stack *stack = pk_stack_of_entry(span.function, i);
        if (!atomic_load_explicit(&f->used[stack->number], memory_order_relaxed))
            atomic_store_explicit(&f->used[stack->number], stack, memory_order_relaxed);
    }
}

static struct pk_error *count_stacks(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct finder *f = context;
    size_t count = 0;
    for (size_t i = range.start; i < range.end; i++)
        count += f->used[i] != NULL;
    f->nused_before[range.index + 1] = count;
    return NULL;
}

static void flush(struct pk_frame_use *uses, const struct tally *tally)
{
    if (!tally->count)
        return;
    uses[tally->frame].count += tally->count;
    uses[tally->frame].position_sum += tally->position_sum;
}

static struct pk_error *count_frames(void *context, unsigned thread, struct pk_range range)
{
    const struct finder *f = context;
    struct tally *tallies = f->tallies + thread * f->ntallies;
    size_t mask = f->ntallies - 1;
    struct pk_keyed *next = f->found->stacks + f->nused_before[range.index];
    for (size_t number = range.start; number < range.end; number++) {
        if (number + LOOKAHEAD < range.end)
            pk_prefetch(f->used[number + LOOKAHEAD], (size_t)3 * PK_CACHE_LINE_NBYTES);
        const struct pk_heap_stack *stack = f->used[number];
        if (!stack)
            continue;
        *next++ = (struct pk_keyed){.pointer = (void *)stack};
        for (size_t i = 0, depth = stack->depth; i < depth; i++) {
            struct tally *tally = &tallies[stack->frames[i] & mask];
            if (tally->frame != stack->frames[i]) {
                flush(f->found->uses, tally);
                *tally = (struct tally){.frame = stack->frames[i]};
            }
            tally->count++;
            tally->position_sum += i;
        }
    }
    return NULL;
}

static struct pk_error *flush_tallies(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct finder *f = context;
    for (size_t i = range.start; i < range.end; i++)
        flush(f->found->uses, &f->tallies[i]);
    return NULL;
}

static bool find_stacks(struct finder *f, const struct pk_heap_profile *profile)
{
    size_t limit = pk_stack_number_limit(f->table);
    size_t nranges = pk_nranges(limit, RANGE_LENGTH);
    f->ntallies = 1;
    while (f->ntallies < PK_MIN(f->table->frames.count, MAX_NTALLIES))
        f->ntallies *= 2;
    f->used = pk_arena_zeros(f->arena, limit, sizeof *f->used);
    f->nused_before = calloc(nranges + 1, sizeof *f->nused_before);
    f->tallies = calloc(f->nthreads * f->ntallies, sizeof *f->tallies);
    f->found->stacks = pk_arena_array(f->arena, limit, sizeof *f->found->stacks);
    if (!f->used || !f->nused_before || !f->tallies || !f->found->stacks)
        return false;
    if (!pk_visit_heap_spans(profile, f->nthreads, mark_stacks, f))
        return false;
    pk_for_ranges(f->nthreads, limit, RANGE_LENGTH, count_stacks, f);
    for (size_t i = 0; i < nranges; i++)
        f->nused_before[i + 1] += f->nused_before[i];
    f->found->nstacks = f->nused_before[nranges];
    pk_for_ranges(f->nthreads, limit, RANGE_LENGTH, count_frames, f);
    pk_for_ranges(f->nthreads, f->nthreads * f->ntallies, f->ntallies, flush_tallies, f);
    return true;
}

static struct pk_error *set_keys(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct finder *f = context;
    for (size_t i = range.start; i < range.end; i++) {
        struct pk_frame_use *use = f->sorted[i].pointer;
        if (f->key == BY_ID) {
            use->frame = f->table->frames.items[use - f->found->uses];
            use->id = pk_frame_id(use->frame);
        }
        const uint64_t keys[] = {use->id, use->position_sum, use->count, ~use->count};
        f->sorted[i].key = keys[f->key];
    }
    return NULL;
}

/* The sort is stable, so the last key to be given is the one that matters most. */
static bool sort_frames(struct finder *f, struct pk_keyed *frames, enum frame_key key)
{
    f->sorted = frames;
    f->key = key;
    pk_for_ranges(f->nthreads, f->found->nframes, RANGE_LENGTH, set_keys, f);
    return pk_sort_keyed_on(f->nthreads, frames, f->found->nframes);
}

/* The last sort was the one for ranks. */
static struct pk_error *number_frames(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct finder *f = context;
    const struct pk_frame_uses *found = f->found;
    for (size_t i = range.start; i < range.end; i++) {
        found->indices[(struct pk_frame_use *)found->frames[i].pointer - found->uses] = (uint32_t)i;
        found->ranks[(struct pk_frame_use *)f->sorted[i].pointer - found->uses] = (uint32_t)i + 1;
    }
    return NULL;
}

static bool order_frames(struct finder *f)
{
    struct pk_frame_uses *found = f->found;
    for (size_t i = 0; i < f->table->frames.count; i++)
        if (found->uses[i].count)
            found->frames[found->nframes++] = (struct pk_keyed){.pointer = &found->uses[i]};
    struct pk_keyed *by_rank = reallocarray(NULL, found->nframes + 1, sizeof *by_rank);
    bool ok = by_rank && sort_frames(f, found->frames, BY_ID);
    if (ok)
        memcpy(by_rank, found->frames, found->nframes * sizeof *by_rank);
    ok = ok && sort_frames(f, found->frames, BY_POSITION) &&
         sort_frames(f, found->frames, BY_FALLING_COUNT) &&
         sort_frames(f, by_rank, BY_RISING_COUNT);
    if (ok)
        pk_for_ranges(f->nthreads, found->nframes, RANGE_LENGTH, number_frames, f);
    free(by_rank);
    return ok;
}

bool pk_find_frame_uses(struct pk_frame_uses *found, unsigned nthreads,
                        const struct pk_heap_profile *profile, const struct pk_heap_stacks *table,
                        struct pk_arena *arena)
{
    size_t room = table->frames.count;
    found->frames = pk_arena_array(arena, room, sizeof *found->frames);
    found->uses = pk_arena_zeros(arena, room, sizeof *found->uses);
    found->indices = pk_arena_array(arena, room, sizeof *found->indices);
    found->ranks = pk_arena_array(arena, room, sizeof *found->ranks);
    struct finder f = {.found = found, .nthreads = nthreads, .arena = arena, .table = table};
    bool ok =
        found->frames && found->uses && found->indices && found->ranks && find_stacks(&f, profile);

    free(f.nused_before);
    free(f.tallies);
    return ok && order_frames(&f);
}
