#include "gen/count/stacks.h"

#include "object/code/code.h"

bool pk_list_calls(const struct pk_stacks *stacks, uint32_t stack, pk_frame_list *calls)
{
    calls->count = 0;
    for (; stack; stack = pk_stack_at(stacks, stack).caller) {
        uint32_t call = pk_stack_at(stacks, stack).call;
        if (call == PK_OUTSIDE)
            break;
        if (call != PK_UNKNOWN_CALL && !PK_VEC_PUSH(calls, call))
            return false;
    }
    for (size_t i = 0; i < calls->count / 2; i++) {
        uint64_t outer = calls->items[calls->count - 1 - i];
        calls->items[calls->count - 1 - i] = calls->items[i];
        calls->items[i] = outer;
    }
    return true;
}

void pk_stacks_free(struct pk_stacks *stacks)
{
    free(stacks->stacks.items);
    pk_edge_table_free(&stacks->numbers);
    *stacks = (struct pk_stacks){0};
}

/*
 * A repeat of this length must cover an index that is a multiple of it. Testing only those rules
 * out most lengths in a few steps.
 */
static bool may_repeat(const uint64_t *frames, size_t count, size_t length)
{
    for (size_t i = length; i < count; i += length)
        if (frames[i] == frames[i - length])
            return true;
    return false;
}

/*
 * Drops each repeat of this length, in place, and returns the new count. Once it has dropped one,
 * it writes a whole length behind, where it has no more to read.
 */
static size_t collapse(uint64_t *frames, size_t count, size_t length)
{
    size_t nkept = length;
    for (size_t i = length, nmatched = 0; i < count; i++) {
        nmatched = frames[i] == frames[i - length] ? nmatched + 1 : 0;
        frames[nkept++] = frames[i];
        if (nmatched == length) {
            nkept -= length;
            nmatched = 0;
        }
    }
    return nkept;
}

void pk_shorten_frames(pk_frame_list *frames, struct pk_depth_limits limits)
{
    for (size_t length = 1; length <= frames->count / 2 && length <= (uint64_t)limits.longest_cycle;
         length++)
        if (may_repeat(frames->items, frames->count, length))
            frames->count = collapse(frames->items, frames->count, length);
    if (limits.nframes >= 0 && frames->count > (uint64_t)limits.nframes) {
        size_t nkept = (size_t)limits.nframes;
        memmove(frames->items, frames->items + frames->count - nkept, nkept * sizeof(uint64_t));
        frames->count = nkept;
    }
}
