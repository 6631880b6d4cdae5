#include "memprof/stacks.h"

void pk_heap_stacks_free(struct pk_heap_stacks *stacks)
{
    for (size_t i = 0; i < PK_NSTACK_SHARDS; i++)
        pk_map_free(&stacks->shards[i].by_hash);
    pk_map_free(&stacks->frames_by_hash);
    free(stacks->frames.items);
    pk_arena_free(&stacks->arena);
}

bool pk_name_frames(const struct pk_heap_stacks *stacks, struct pk_namer *namer,
                    struct pk_map *names)
{
    for (size_t i = 0; namer && i < stacks->frames.count; i++) {
        const struct pk_heap_frame *frame = stacks->frames.items[i];
        if (!frame->name || pk_map_get(names, frame->function))
            continue;
        const struct pk_name *name = pk_intern(namer, pk_text_of(frame->name));
        if (!name || !pk_map_add(names, frame->function, name))
            return false;
    }
    return namer != NULL;
}

void pk_encode_frame(const struct pk_heap_frame *frame, uint8_t bytes[PK_FRAME_NBYTES])
{
    pk_store_le64(bytes, frame->function);
    pk_store_le64(bytes + 8, (uint64_t)frame->column << 32 | frame->line_offset);
    bytes[16] = frame->is_inlined;
}

struct pk_heap_frame pk_decode_frame(const uint8_t bytes[PK_FRAME_NBYTES])
{
    return (struct pk_heap_frame){.function = pk_load_le64(bytes),
                                  .line_offset = pk_load32(bytes + 8, false),
                                  .column = pk_load32(bytes + 12, false),
                                  .is_inlined = bytes[16]};
}

static bool frames_equal(const struct pk_heap_frame *a, const struct pk_heap_frame *b)
{
    return a->function == b->function && a->line_offset == b->line_offset &&
           a->column == b->column && a->is_inlined == b->is_inlined;
}

static const struct pk_heap_frame *add_frame(struct pk_heap_stacks *stacks, uint64_t key,
                                             struct pk_heap_frame frame, struct pk_text name)
{
    frame.number = (uint32_t)stacks->frames.count;
    frame.name = name.length ? pk_arena_string(&stacks->arena, name.data, name.length) : NULL;
    const struct pk_heap_frame *kept = pk_arena_copy(&stacks->arena, &frame, 1, sizeof frame);
    bool ok = kept && (frame.name || !name.length) && frame.number < INT32_MAX &&
              PK_VEC_PUSH(&stacks->frames, kept) && pk_map_add(&stacks->frames_by_hash, key, kept);
    return ok ? kept : NULL;
}

/* In both tables, an item whose hash another has taken goes under the next free key. */
const struct pk_heap_frame *pk_intern_frame(struct pk_heap_stacks *stacks,
                                            struct pk_heap_frame frame, struct pk_text name)
{
    uint8_t bytes[PK_FRAME_NBYTES];
    pk_encode_frame(&frame, bytes);
    uint64_t key = pk_hash_bytes(bytes, sizeof bytes);
    const struct pk_heap_frame *found;
    pk_spin_lock(&stacks->lock);
    while ((found = pk_map_get(&stacks->frames_by_hash, key)) && !frames_equal(found, &frame))
        key++;
    if (!found)
        found = add_frame(stacks, key, frame, name);
    pk_spin_unlock(&stacks->lock);
    return found;
}

static const struct pk_heap_stack *new_stack(struct pk_heap_stacks *stacks, const uint32_t *frames,
                                             size_t depth)
{
    size_t nbytes = depth * sizeof *frames;
    pk_spin_lock(&stacks->lock);
    uint32_t number = stacks->nstacks;
    struct pk_heap_stack *stack =
        number < UINT32_MAX ? pk_arena_alloc(&stacks->arena, sizeof *stack + nbytes) : NULL;
    stacks->nstacks += stack != NULL;
    pk_spin_unlock(&stacks->lock);
    if (!stack)
        return NULL;
    *stack = (struct pk_heap_stack){.number = number, .depth = (uint32_t)depth};
    memcpy(stack->frames, frames, nbytes);
    return stack;
}

/*
 * All threads look their stacks up here, so the table is split by hash into shards that have their
 * own locks. Only a new stack takes the common lock, for its number and its memory.
 */
const struct pk_heap_stack *pk_intern_stack(struct pk_heap_stacks *stacks,
                                            const pk_frame_numbers *frames)
{
    static const uint32_t none[1];
    const uint32_t *numbers = frames->count ? frames->items : none;
    size_t nbytes = frames->count * sizeof *numbers;
    uint64_t key = pk_hash_bytes(numbers, nbytes);
    struct pk_stack_shard *shard = &stacks->shards[key % PK_NSTACK_SHARDS];
    const struct pk_heap_stack *found;
    pk_spin_lock(&shard->lock);
    while ((found = pk_map_get(&shard->by_hash, key)) &&
           (found->depth != frames->count || memcmp(found->frames, numbers, nbytes) != 0))
        key++;
    if (!found) {
        found = new_stack(stacks, numbers, frames->count);
        if (found && !pk_map_add(&shard->by_hash, key, found))
            found = NULL;
    }
    pk_spin_unlock(&shard->lock);
    return found;
}

/* Drops ".SUFFIX.NUMBER" or ".SUFFIX." from the end. */
static struct pk_text without_suffix(struct pk_text symbol, const char *suffix)
{
    struct pk_text rest;
    struct pk_text word;
    struct pk_text stem;
    if (!pk_text_split_last(symbol, '.', &rest, &word) ||
        !pk_text_split_last(rest, '.', &stem, &word))
        return symbol;
    return pk_text_is(word, suffix) ? stem : symbol;
}

struct pk_text pk_heap_function_name(struct pk_text symbol)
{
    return without_suffix(without_suffix(symbol, "llvm"), "part");
}
