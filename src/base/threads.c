#include "base/threads.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

struct share {
    void (*work)(void *context, unsigned index);
    void *context;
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
    share->work(share->context, share->index);
    return NULL;
}

void pk_run_threads(unsigned nthreads, void (*work)(void *context, unsigned index), void *context)
{
    struct share shares[PK_MAX_THREADS];
    for (unsigned i = 0; i < nthreads; i++) {
        struct share *share = &shares[i];
        *share = (struct share){.work = work, .context = context, .index = i};
        share->has_thread = i > 0 && pthread_create(&share->thread, NULL, run_share, share) == 0;
    }
    for (unsigned i = 0; i < nthreads; i++) {
        if (shares[i].has_thread)
            pthread_join(shares[i].thread, NULL);
        else
            run_share(&shares[i]);
    }
}

void pk_yield(void)
{
    sched_yield();
}
