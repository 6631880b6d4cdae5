#include "instr/merge/rounds.h"

#include "instr/merge/worker.h"
#include "io/unpack.h"
#include "os/descriptors.h"

enum {
    SMALLEST_SEEN_NBYTES = 256 << 10,
    /* Two threads can afford their own copies of a middling layout, which is faster. */
    NTHREADS_WITH_COPIES = 2,
    SMALLEST_SHARED_BY_FEW_NBYTES = 4 << 20,
    ROUND_NBYTES = 16 << 20, /* a run of each of its binaries, unless it has only two */
    USUAL_PACKING = 4,       /* what a compressed profile grows by */
    /* Up to here, a raw header has sizes and no address, in every version. */
    STEADY_HEADER_NBYTES = 40,
};

static struct pk_error *glance(void *context, unsigned thread, size_t index)
{
    (void)thread;
    const struct pk_merge_job *job = context;
    const struct pk_input *input = &job->ledger.inputs->list.items[index];
    uint8_t start[STEADY_HEADER_NBYTES];
    if (input->nbytes < SMALLEST_SEEN_NBYTES || input->preloaded || !input->id.exists ||
        strcmp(input->path, "-") == 0 || !pk_peek_file(input->path, start, sizeof start))
        return NULL;
    struct pk_glance *seen = &job->glances[index];
    if (pk_is_raw_magic(start))
        *seen =
            (struct pk_glance){.form = PK_SEEMS_RAW, .binary = pk_hash_bytes(start, sizeof start)};
    else if (pk_is_indexed_magic(start))
        seen->form = PK_SEEMS_INDEXED;
    else if (pk_is_packed(start, sizeof start))
        seen->form = PK_SEEMS_PACKED;
    return NULL;
}

void pk_glance_at_inputs(struct pk_merge_job *job)
{
    pk_for_each(job->schedule.nthreads, job->ledger.inputs->list.count, glance, job);
}

static bool is_shared(const struct pk_merge_job *job, size_t input)
{
    return job->glances[input].form == PK_SEEMS_RAW &&
           job->ledger.inputs->list.items[input].nbytes >= job->layouts.smallest_nbytes;
}

/*
 * Drops what is added from the schedule's order, and puts the runs of each large binary together.
 */
static bool arrange(struct pk_merge_job *job)
{
    struct pk_schedule *schedule = &job->schedule;
    size_t nkept = 0;
    for (size_t start = 0; start < schedule->count; start += PK_SCHEDULE_WINDOW) {
        size_t first = nkept;
        bool has_shared = false;
        for (size_t i = start; i < PK_MIN(start + PK_SCHEDULE_WINDOW, schedule->count); i++) {
            struct pk_keyed place = schedule->order[i];
            if (is_shared(job, place.number)) {
                place.key = job->glances[place.number].binary >> 1; /* below those of sizes */
                has_shared = true;
            }
            if (!job->glances[place.number].is_added)
                schedule->order[nkept++] = place;
        }
        if (has_shared && !pk_sort_keyed(schedule->order + first, nkept - first))
            return false;
    }
    schedule->count = nkept;
    return true;
}

/* Roughly, the memory of a thread that works on this input. */
static uint64_t held_nbytes(const struct pk_merge_job *job, size_t input, bool maps_files)
{
    uint64_t nbytes = job->ledger.inputs->list.items[input].nbytes;
    if (is_shared(job, input))
        return maps_files ? 2 * PK_MIN(nbytes, PK_SHED_NBYTES) + nbytes / 64 : nbytes * 3 / 2;
    return nbytes * 3 * (job->glances[input].form == PK_SEEMS_PACKED ? USUAL_PACKING : 1);
}

/* Sets up the round that starts at a place in the order, and returns the place where it ends. */
static size_t plan_round(struct pk_merge_job *job, size_t start, size_t count, unsigned nthreads)
{
    const struct pk_keyed *order = job->schedule.order;
    bool maps_files = pk_may_map_files();
    uint64_t largest = 0;
    uint64_t most_held = 0;
    uint64_t shared_nbytes = 0;
    unsigned nbinaries = 0;
    size_t end = start;
    for (; end < count; end++) {
        size_t input = (size_t)order[end].number;
        uint64_t nbytes = job->ledger.inputs->list.items[input].nbytes;
        if (is_shared(job, input) && (end == start || order[end].key != order[end - 1].key)) {
            if (nbinaries >= PK_MIN(nthreads, 2) && shared_nbytes + nbytes > ROUND_NBYTES)
                break;
            nbinaries++;
            shared_nbytes += nbytes;
        }
        largest = PK_MAX(largest, nbytes);
        most_held = PK_MAX(most_held, held_nbytes(job, input, maps_files));
    }
    job->layouts.room_nbytes = (int64_t)(2 * shared_nbytes + ROUND_NBYTES);
    job->schedule.next = start;
    job->schedule.count = end;
    nthreads = (unsigned)PK_MIN(nthreads, end - start);
    job->schedule.nthreads = pk_threads_within(nthreads, largest, most_held);
    return end;
}

/* The bytes by which layouts are recognized go first, to make room for the totals. */
static void fold_shared(struct pk_merge_job *job)
{
    struct pk_shared_layout *shared = atomic_exchange(&job->layouts.first, NULL);
    for (struct pk_shared_layout *each = shared; each; each = each->next)
        pk_arena_free(&each->known.layout.copies);
    for (struct pk_shared_layout *next; shared; shared = next) {
        next = shared->next;
        if (!job->out_of_memory && !pk_layout_sums_fold(&shared->known, job->totals, job->nthreads))
            job->out_of_memory = true;
        pk_shared_layout_free(shared);
    }
}

bool pk_add_in_rounds(struct pk_merge_job *job)
{
    unsigned nthreads = job->schedule.nthreads;
    job->layouts.smallest_nbytes =
        nthreads > NTHREADS_WITH_COPIES ? SMALLEST_SEEN_NBYTES : SMALLEST_SHARED_BY_FEW_NBYTES;
    if (!arrange(job))
        return false;
    pk_chunk_cache_init(&job->chunk_cache);
    for (size_t start = 0, count = job->schedule.count; start < count && !job->out_of_memory;) {
        start = plan_round(job, start, count, nthreads);
        pk_run_threads(job->schedule.nthreads, pk_merge_work, job);
        if (start == count)
            pk_chunk_cache_empty(&job->chunk_cache);
        fold_shared(job);
    }
    pk_chunk_cache_free(&job->chunk_cache);
    return !job->out_of_memory;
}
