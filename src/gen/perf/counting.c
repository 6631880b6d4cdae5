#include "gen/perf/recording.h"

#include <sys/stat.h>

#include "base/threads.h"
#include "gen/count/partial.h"

struct reading {
    const struct pk_binary *binary;
    const struct pk_recording_options *options;
    struct pk_sample_reader_thread *threads;
    struct pk_counter *counters; /* one for each thread */
    /* perf record --switch-output does not repeat the mappings of children in its next file. */
    pk_change_list survivors;
    PK_VEC(struct pk_error *) unmapped; /* why, for each recording that lacks the binary */

    /* Of the current recording: */
    struct pk_recording recording;
    const struct pk_recording_format *format;
    pthread_mutex_t lock;
    size_t nblocks;
    bool is_done;
    struct pk_error *err;
    size_t failed_block;
};

struct pk_error *pk_read_more(struct pk_recording *recording, pk_bytes *bytes, size_t nbytes,
                              bool *is_at_end)
{
    if (!PK_VEC_RESERVE(bytes, nbytes + 1))
        return pk_error_nomem();
    size_t got;
    struct pk_error *err =
        pk_stream_read(&recording->stream, bytes->items + bytes->count, nbytes, &got);
    bytes->count += got;
    *is_at_end = got < nbytes;
    return err;
}

static bool catch_up(struct pk_sample_reader_thread *thread, const pk_change_list *changes)
{
    while (thread->nchanges < changes->count)
        if (!pk_placements_add(&thread->placements, changes->items[thread->nchanges++]))
            return false;
    return true;
}

static struct pk_error *take_block(struct reading *r, struct pk_sample_reader_thread *thread)
{
    struct pk_recording *recording = &r->recording;
    thread->block.bytes.count = 0;
    struct pk_error *err = r->format->read_block(recording, &thread->block);
    if (!err && !catch_up(thread, &recording->mappings.changes))
        err = pk_error_nomem();
    const struct pk_listener *listener = recording->listener;
    if (listener && listener->progress)
        listener->progress(listener->context, (size_t)(recording->stream.offset >> 20),
                           (size_t)(recording->stream.nbytes >> 20));
    return err;
}

/* The earliest fault is the one reported, whichever thread meets it. */
static void count_blocks(void *context, unsigned index)
{
    struct reading *r = context;
    struct pk_sample_reader_thread *thread = &r->threads[index];
    pthread_mutex_lock(&r->lock);
    while (!r->is_done) {
        size_t number = r->nblocks++;
        struct pk_error *err = take_block(r, thread);
        r->is_done = err || !thread->block.bytes.count;
        if (!r->is_done) {
            pthread_mutex_unlock(&r->lock);
            err = r->format->count_block(&r->recording, thread);
            pthread_mutex_lock(&r->lock);
        }
        if (err && (!r->err || number < r->failed_block)) {
            pk_error_free(r->err);
            r->err = err;
            r->failed_block = number;
            r->is_done = true;
        } else {
            pk_error_free(err);
        }
    }
    pthread_mutex_unlock(&r->lock);
}

/* Each thread has its own in order, so the least of their next ones is the next of all. */
static void pass_on_complaints(struct reading *r)
{
    size_t nsaid[PK_MAX_THREADS] = {0};
    for (size_t total = 0;; total++) {
        const struct pk_keyed *next = NULL;
        size_t *owner = NULL;
        for (unsigned i = 0; i < r->binary->options.nthreads; i++) {
            const struct pk_sample_reader_thread *thread = &r->threads[i];
            if (nsaid[i] < thread->complaints.count &&
                (!next || thread->complaints.items[nsaid[i]].key < next->key)) {
                next = &thread->complaints.items[nsaid[i]];
                owner = &nsaid[i];
            }
        }
        if (!next)
            return;
        ++*owner;
        if (total < PK_MAX_COMPLAINTS && !r->err)
            pk_notef(r->binary->listener, PK_NOTE_WARNING, "%s",
                     ((struct pk_error *)next->pointer)->message);
        pk_error_free(next->pointer);
    }
}

static uint64_t count_used(const struct reading *r)
{
    uint64_t nused = 0;
    for (unsigned i = 0; i < r->binary->options.nthreads; i++)
        nused += r->counters[i].fates[PK_USED];
    return nused;
}

/* Text need not have mappings if the binary ran at its own addresses. */
static struct pk_error *check_mapped(const struct reading *r, bool is_used)
{
    const struct pk_binary *binary = r->binary;
    const struct pk_mappings *mappings = &r->recording.mappings;
    bool is_guessed = false;
    for (unsigned i = 0; i < binary->options.nthreads; i++)
        is_guessed |= r->threads[i].guessed_placement;
    bool is_mapped = mappings->nmapped && (is_used || !mappings->is_in_another_process);
    if (is_mapped || (is_used && !mappings->namesake && !binary->options.is_kernel)) {
        const char *slash = strrchr(binary->options.path, '/');
        if (is_guessed)
            pk_notef(binary->listener, PK_NOTE_WARNING,
                     "No relevant mmap event is matched for %s, will use preferred address "
                     "(0x%" PRIx64 ") as the base loading address!",
                     slash ? slash + 1 : binary->options.path, binary->text_address);
        return NULL;
    }
    struct pk_sink why = PK_MEMORY_SINK;
    pk_explain_unmapped(mappings, &why);
    struct pk_error *err =
        why.errnum ? pk_error_nomem()
                   : pk_errorf(PK_ERR_CONFLICT, "%s %s: %.*s",
                               binary->options.is_kernel
                                   ? "Kernel is requested, but no kernel is found in mmap events."
                                   : "No relevant mmap event is found in perf data.",
                               r->recording.stream.path, (int)why.used, (const char *)why.buffer);
    pk_sink_free(&why);
    return err;
}

static struct pk_error *add_partial(struct reading *r)
{
    struct pk_recording *recording = &r->recording;
    pk_bytes *bytes = &recording->unread;
    struct pk_error *err = NULL;
    for (bool is_at_end = false; !err && !is_at_end;)
        err = pk_read_more(recording, bytes, PK_BLOCK_NBYTES, &is_at_end);
    const struct pk_file file = {recording->stream.path, (uint8_t *)bytes->items, bytes->count};
    return err ? err : pk_read_partial(r->counters, &file, &recording->content);
}

static struct pk_error *count_opened(struct reading *r)
{
    struct pk_recording *recording = &r->recording;
    bool is_short;
    struct pk_error *err = pk_read_more(recording, &recording->unread, 8, &is_short);
    if (err)
        return err;
    if (!is_short && memcmp(recording->unread.items, PK_PARTIAL_MAGIC, 8) == 0)
        return add_partial(r);
    bool is_data = !is_short && (memcmp(recording->unread.items, "PERFILE2", 8) == 0 ||
                                 memcmp(recording->unread.items, "2ELIFREP", 8) == 0);
    r->format = is_data ? &pk_perf_data_format : &pk_perf_script_format;
    recording->mappings.samples_name_processes = is_data;
    pk_change_list *changes = &recording->mappings.changes;
    if (is_data && r->survivors.count &&
        !PK_VEC_APPEND(changes, r->survivors.items, r->survivors.count))
        return pk_error_nomem();
    r->survivors.count = 0;
    recording->state = calloc(1, r->format->state_nbytes);
    if (!recording->state)
        return pk_error_nomem();
    r->nblocks = 0;
    r->is_done = false;
    uint64_t nused = count_used(r);
    pk_run_threads(r->binary->options.nthreads, count_blocks, r);
    pass_on_complaints(r);
    if (r->format->free_state)
        r->format->free_state(recording->state);
    free(recording->state);
    if ((err = r->err ? r->err : pk_stream_verify(&recording->stream)))
        return err;
    if (is_data && !r->binary->options.is_kernel &&
        !(catch_up(r->threads, changes) &&
          pk_list_survivors(&r->threads->placements, &r->survivors)))
        return pk_error_nomem();
    bool is_used = count_used(r) != nused;
    err = check_mapped(r, is_used);
    /* Of several recordings, some may have begun after the binary ended. Another build is a
     * mistake. */
    return err && err->kind == PK_ERR_CONFLICT && !is_used && !recording->mappings.namesake &&
                   PK_VEC_PUSH(&r->unmapped, err)
               ? NULL
               : err;
}

static struct pk_error *count_recording(struct reading *r, const char *path)
{
    struct pk_recording *recording = &r->recording;
    *recording = (struct pk_recording){
        .mappings = {r->binary, r->options->only_pid, r->options->mapping_listing},
        .listener = r->binary->listener};
    struct stat status;
    if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return pk_errorf(
            PK_ERR_UNSUPPORTED,
            "%s: Is a directory; if perf wrote a file there for each thread, " PK_SAY_JOIN_THREADS,
            path);
    struct pk_error *err = pk_stream_open(&recording->stream, path);
    if (err)
        return err;
    err = count_opened(r);
    for (unsigned i = 0; i < r->binary->options.nthreads; i++) {
        struct pk_sample_reader_thread *thread = &r->threads[i];
        pk_placements_free(&thread->placements);
        thread->nchanges = thread->complaints.count = 0;
        thread->guessed_placement = false;
    }
    pk_mappings_free(&recording->mappings);
    free(recording->unread.items);
    pk_stream_close(&recording->stream);
    return err;
}

static struct pk_error *count_each(struct reading *r, const char *const *paths, size_t npaths,
                                   enum pk_sample_content *content)
{
    static const char *const has[] = {
        [PK_CONTENT_ADDRESSES] = "no branch records",
        [PK_CONTENT_BRANCHES] = "branch records",
        [PK_CONTENT_STACKS] = "branch records with call stacks",
    };
    const char *first = NULL;
    for (size_t i = 0; i < npaths; i++) {
        for (unsigned thread = 0; thread < r->binary->options.nthreads; thread++)
            r->counters[thread].weight = r->options->weights[i];
        size_t nunmapped = r->unmapped.count;
        struct pk_error *err = count_recording(r, paths[i]);
        if (err)
            return err;
        if (r->unmapped.count > nunmapped)
            continue;
        enum pk_sample_content found = r->recording.content;
        if (found == PK_CONTENT_STACKS && r->options->ignores_stacks)
            found = PK_CONTENT_BRANCHES;
        if (found && first && found != *content)
            return pk_errorf(PK_ERR_CONFLICT,
                             "the recordings differ in kind: %s has %s, and %s %s; %s", first,
                             has[*content], paths[i], has[found],
                             PK_MIN(found, *content) == PK_CONTENT_ADDRESSES
                                 ? "their counts are on different scales"
                                 : "give --ignore-stack-samples, or make a profile of each");
        if (found) {
            first = paths[i];
            *content = found;
        }
    }
    return NULL;
}

/* It is an error only if no recording has the binary. */
static struct pk_error *report_unmapped(struct reading *r, size_t npaths, struct pk_error *err)
{
    for (size_t i = 0; i < r->unmapped.count; i++) {
        struct pk_error *why = r->unmapped.items[i];
        if (!err && r->unmapped.count == npaths && !r->options->has_more_elsewhere) {
            err = why;
            continue;
        }
        if (!err)
            pk_notef(r->binary->listener, PK_NOTE_WARNING, "%s", why->message);
        pk_error_free(why);
    }
    free((void *)r->unmapped.items);
    return err;
}

struct pk_error *pk_count_recordings(struct pk_recordings *recordings,
                                     const struct pk_binary *binary, const char *const *paths,
                                     size_t npaths, const struct pk_recording_options *options)
{
    unsigned nthreads = binary->options.nthreads;
    struct reading r = {binary, options, calloc(nthreads, sizeof *r.threads),
                        calloc(nthreads, sizeof *r.counters), .lock = PTHREAD_MUTEX_INITIALIZER};
    *recordings = (struct pk_recordings){r.counters};
    if (!r.threads || !r.counters) {
        free(r.threads);
        return pk_error_nomem();
    }
    for (unsigned i = 0; i < nthreads; i++) {
        r.counters[i].code = r.threads[i].placements.code = &binary->code;
        r.counters[i].ignores_stacks = options->ignores_stacks;
        r.threads[i].counter = &r.counters[i];
    }
    struct pk_error *err = count_each(&r, paths, npaths, &recordings->content);
    err = report_unmapped(&r, npaths, err);
    free(r.survivors.items);
    r.counters->weight = 1;
    for (unsigned i = 0; i < nthreads; i++) {
        if (i && !err && !pk_counter_absorb(r.counters, &r.counters[i]))
            err = pk_error_nomem();
        if (i)
            pk_counter_free(&r.counters[i]);
        free(r.threads[i].block.bytes.items);
        free(r.threads[i].complaints.items);
    }
    free(r.threads);
    return err || !r.counters->stacks.numbers.out_of_memory ? err : pk_error_nomem();
}

void pk_recordings_free(struct pk_recordings *recordings)
{
    if (recordings->counter)
        pk_counter_free(recordings->counter);
    free(recordings->counter);
    recordings->counter = NULL;
}
