#include "instr/merge/reservoir.h"

/* An input may claim to be a sample of 2^64 traces. Past this many, the rest are passed over. */
enum { MAX_STREAM_POSITION = 1 << 24 };

/* The Mersenne Twister MT19937 with its default seed, advanced a word at a time. */
static uint32_t draw(struct pk_reservoir *reservoir)
{
    uint32_t *state = reservoir->twister;
    if (!reservoir->ndraws) {
        state[0] = 5489;
        for (uint32_t i = 1; i < PK_TWISTER_NWORDS; i++)
            state[i] = 1812433253U * (state[i - 1] ^ state[i - 1] >> 30) + i;
    }
    size_t i = (size_t)(reservoir->ndraws++ % PK_TWISTER_NWORDS);
    uint32_t word = (state[i] & 0x80000000U) | (state[(i + 1) % PK_TWISTER_NWORDS] & 0x7fffffffU);
    word = state[i] =
        state[(i + 397) % PK_TWISTER_NWORDS] ^ word >> 1 ^ (word & 1 ? 0x9908b0dfU : 0);
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680U;
    word ^= word << 15 & 0xefc60000U;
    return word ^ word >> 18;
}

/* Unbiased, by Lemire's multiply-and-reject method, which is what libstdc++ uses. */
static uint32_t draw_below(struct pk_reservoir *reservoir, uint32_t bound)
{
    for (;;) {
        uint64_t product = (uint64_t)draw(reservoir) * bound;
        if ((uint32_t)product >= -bound % bound)
            return (uint32_t)(product >> 32);
    }
}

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
        swap(&traces[i], &traces[i + draw(reservoir) % (count - i)]);
    uint64_t end = kept->list.count ? PK_MIN(offered->nseen, MAX_STREAM_POSITION) : 0;
    for (uint64_t position = kept->list.count; position < end && next < count; position++) {
        uint32_t slot = draw_below(reservoir, (uint32_t)position + 1);
        if (slot < kept->list.count)
            swap(&kept->list.items[slot], &traces[next++]);
    }
    bool saturated;
    kept->nseen = pk_add_weighted(kept->nseen, offered->nseen, 1, UINT64_MAX, &saturated);
    return true;
}
