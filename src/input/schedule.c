#include "input/schedule.h"

#include "base/threads.h"
#include "os/descriptors.h"

enum {
    NBYTES_WORTH_A_THREAD = 1 << 20,
    BASE_NBYTES = 4 << 20, /* what the program takes on one thread, however small its inputs */
    MAX_BATCH = 16,
    SIZE_CLASS_BITS = 7,
};

/* Sizes within about 1% share a class, since value data varies from run to run. */
static uint64_t size_class(uint64_t nbytes)
{
    int spare_bits = 64 - __builtin_clzll(nbytes | 1) - SIZE_CLASS_BITS;
    return spare_bits > 0 ? nbytes >> spare_bits << spare_bits : nbytes;
}

static uint64_t nthreads_worth_starting(const struct pk_inputs *inputs)
{
    uint64_t nbytes = 0;
    for (size_t i = 0; i < inputs->list.count; i++)
        nbytes += inputs->list.items[i].nbytes;
    return nbytes / NBYTES_WORTH_A_THREAD;
}

uint64_t pk_nspare_descriptors(void)
{
    enum { NRESERVED = 8 }; /* for the standard streams, the output and its lock */
    uint64_t limit = pk_max_ndescriptors();
    return limit - PK_MIN(limit, NRESERVED);
}

unsigned pk_threads_for_bytes(const struct pk_inputs *inputs, unsigned wanted)
{
    return wanted ? pk_thread_count(wanted)
                  : pk_threads_for_parts(0, nthreads_worth_starting(inputs));
}

unsigned pk_threads_for(const struct pk_inputs *inputs, unsigned wanted)
{
    uint64_t count = pk_threads_for_bytes(inputs, wanted);
    count = PK_MIN(count, inputs->list.count);
    /* Each thread holds a descriptor as it reads, or two when it looks a binary up. */
    if (count > 1)
        count = PK_MIN(count, pk_nspare_descriptors() / 2);
    return (unsigned)PK_MAX(count, 1);
}

/* Once it is read, a profile takes at least twice the size of its file. */
unsigned pk_threads_within(unsigned nthreads, uint64_t largest_nbytes, uint64_t held_nbytes)
{
    uint64_t nmore = (BASE_NBYTES + 2 * largest_nbytes + held_nbytes) / (held_nbytes + 1);
    return (unsigned)PK_MIN(nthreads, 1 + PK_MAX(nmore, 1));
}

unsigned pk_threads_for_whole(const struct pk_inputs *inputs, unsigned wanted)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < inputs->list.count; i++)
        largest = PK_MAX(largest, inputs->list.items[i].nbytes);
    /* The file, its layout and its records, each in blocks that are partly empty. */
    return pk_threads_within(pk_threads_for(inputs, wanted), largest, 7 * largest);
}

bool pk_schedule_init(struct pk_schedule *schedule, const struct pk_inputs *inputs,
                      unsigned nthreads)
{
    size_t count = inputs->list.count;
    *schedule =
        (struct pk_schedule){.order = calloc(count + 1, sizeof(struct pk_keyed)), .count = count};
    if (!schedule->order)
        return false;
    for (size_t i = 0; i < count; i++) {
        /* Largest first, so that no thread is left with a large file at the end. */
        schedule->order[i] =
            (struct pk_keyed){.key = ~size_class(inputs->list.items[i].nbytes), .number = i};
    }
    schedule->nthreads = pk_threads_for(inputs, nthreads);

    /* Inputs too small to be worth a thread are not worth sorting either. */
    bool worthwhile = nthreads_worth_starting(inputs) > 0;
    bool sorted = true;
    for (size_t start = 0; worthwhile && sorted && start < count; start += PK_SCHEDULE_WINDOW)
        sorted = pk_sort_keyed(schedule->order + start, PK_MIN(count - start, PK_SCHEDULE_WINDOW));
    return sorted;
}

void pk_schedule_free(struct pk_schedule *schedule)
{
    free(schedule->order);
}

bool pk_schedule_take(struct pk_schedule *schedule, struct pk_batch *batch, size_t *input)
{
    if (batch->next == batch->end) {
        size_t start = schedule->next;
        size_t size;
        do {
            if (start >= schedule->count)
                return false;
            /* Batches shrink towards the end, so that all threads finish together. */
            size = (schedule->count - start) / ((size_t)schedule->nthreads * 4);
            size = PK_MIN(size + 1, MAX_BATCH);
        } while (!atomic_compare_exchange_weak(&schedule->next, &start, start + size));
        *batch = (struct pk_batch){start, start + size};
    }
    *input = (size_t)schedule->order[batch->next++].number;
    return true;
}
