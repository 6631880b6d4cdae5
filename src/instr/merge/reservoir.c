#include "instr/merge/reservoir.h"

/* An input may claim to be a sample of 2^64 traces. Past this many, the rest are passed over. */
enum { MAX_STREAM_POSITION = 1 << 24 };

static void swap(struct pk_trace *a, struct pk_trace *b)
{
    struct pk_trace held = *a;
    *a = *b;
    *b = held;
}

/* Shortens the traces, and moves those that are not empty to the front. Returns their number. */
static size_t trim(struct pk_traces *traces, uint64_t max_length)
{
    size_t count = 0;
    for (size_t i = 0; i < traces->list.count; i++) {
        struct pk_trace *trace = &traces->list.items[i];
        trace->md5s.count = (size_t)PK_MIN(trace->md5s.count, max_length);
        if (trace->md5s.count)
            swap(trace, &traces->list.items[count++]);
    }
    return count;
}

/*
 * Traces fill the reservoir while it has room. The rest are shuffled, and stand for all that their
 * input has seen: the trace at position n of that stream takes a random slot below n, and is kept
 * if the reservoir has such a slot. So every trace ever seen is about equally likely to stay.
 */
bool pk_reservoir_offer(struct pk_reservoir *reservoir, struct pk_traces *offered)
{
    struct pk_traces *kept = &reservoir->kept;
    struct pk_trace *traces = offered->list.items;
    size_t count = trim(offered, reservoir->max_trace_length);
    if (!count)
        return true;
    size_t next = 0;
    for (; next < count && kept->list.count < reservoir->capacity; next++) {
        if (!PK_VEC_PUSH(&kept->list, traces[next]))
            return false;
        traces[next] = (struct pk_trace){0};
    }
    for (size_t i = next; i + 1 < count; i++)
        swap(&traces[i], &traces[i + pk_twister_draw(&reservoir->twister) % (count - i)]);
    uint64_t end = kept->list.count ? PK_MIN(offered->nseen, MAX_STREAM_POSITION) : 0;
    for (uint64_t position = kept->list.count; position < end && next < count; position++) {
        uint32_t slot = pk_twister_draw_below(&reservoir->twister, (uint32_t)position + 1);
        if (slot < kept->list.count)
            swap(&kept->list.items[slot], &traces[next++]);
    }
    kept->nseen = pk_saturating_sum(kept->nseen, offered->nseen);
    return true;
}
