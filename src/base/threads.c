#include "base/threads.h"

#include <locale.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

struct share {
    void (*work)(void *context, unsigned index);
    void *context;
    const cpu_set_t *allowed; /* NULL if unknown */
    locale_t locale;          /* of the thread that starts it */
    pthread_t thread;
    unsigned index;
    bool has_thread;
};

unsigned pk_core_count(void)
{
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    return (unsigned)PK_MIN(PK_MAX(count, 1), PK_MAX_THREADS);
}

static void *run_share(void *argument)
{
    const struct share *share = argument;
    if (share->allowed)
        sched_setaffinity(0, sizeof *share->allowed, share->allowed);
    uselocale(share->locale);
    share->work(share->context, share->index);
    return NULL;
}

/*
 * Linux may queue a new thread behind its busy parent for over 10 ms, a tenth of a short merge. So
 * a thread starts on another core, and is then free to move.
 */
static bool start_thread(struct share *share, pthread_t *thread)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, PK_STACK_NBYTES);
    int own_core = sched_getcpu();
    if (share->allowed && CPU_COUNT(share->allowed) > 1 && own_core >= 0) {
        cpu_set_t others = *share->allowed;
        CPU_CLR((size_t)own_core, &others);
        pthread_attr_setaffinity_np(&attributes, sizeof others, &others);
    }
    bool started = pthread_create(thread, &attributes, run_share, share) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

void pk_run_threads(unsigned nthreads, void (*work)(void *context, unsigned index), void *context)
{
    cpu_set_t allowed;
    bool knows_cores = nthreads > 1 && sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    struct share shares[PK_MAX_THREADS];
    for (unsigned i = 0; i < nthreads; i++) {
        struct share *share = &shares[i];
        *share = (struct share){work, context, knows_cores ? &allowed : NULL,
                                uselocale((locale_t)0), .index = i};
        share->has_thread = i > 0 && start_thread(share, &share->thread);
    }
    for (unsigned i = 0; i < nthreads; i++) {
        if (shares[i].has_thread)
            pthread_join(shares[i].thread, NULL);
        else
            work(context, i);
    }
}

struct loop {
    struct pk_error *(*work)(void *context, unsigned thread, size_t item);
    void *context;
    size_t count;
    atomic_size_t next;
    struct {
        struct pk_error *err;
        size_t item;
    } failures[PK_MAX_THREADS];
};

static void run_items(void *context, unsigned thread)
{
    struct loop *loop = context;
    for (size_t item; (item = atomic_fetch_add(&loop->next, 1)) < loop->count;) {
        struct pk_error *err = loop->work(loop->context, thread, item);
        if (err) {
            loop->failures[thread].err = err;
            loop->failures[thread].item = item;
            atomic_store(&loop->next, loop->count);
            return;
        }
    }
}

struct pk_error *pk_for_each(unsigned nthreads, size_t count,
                             struct pk_error *(*work)(void *context, unsigned thread, size_t item),
                             void *context)
{
    struct loop loop = {work, context, count};
    pk_run_threads((unsigned)PK_MIN(nthreads, count), run_items, &loop);
    struct pk_error *first = NULL;
    for (unsigned i = 0; i < nthreads; i++) {
        if (loop.failures[i].err && loop.failures[i].item < count) {
            count = loop.failures[i].item;
            pk_error_free(first);
            first = loop.failures[i].err;
        } else {
            pk_error_free(loop.failures[i].err);
        }
    }
    return first;
}

void pk_yield(void)
{
    sched_yield();
}
