/*
 * pool.c - the threads of one command or library call, which all its loops share.
 *
 * A loop posts its shares, and any thread of the pool that is free takes one. The loop's own thread
 * takes those that are left, so a loop ends even if no other thread ever comes. A thread that must
 * wait takes shares of the loops within the one that it waits for. It takes no others, since those
 * could need something that it holds.
 */
#include "os/threads.h"

struct loop {
    void (*work)(void *context, unsigned index);
    void *context;
    const struct loop *outer; /* the one whose share posted it, or NULL */
    struct loop *next;        /* in the list of those with shares left */
    unsigned nshares, ntaken, ndone;
    atomic_bool is_done;
};

struct pool {
    struct pk_mutex mutex;
    struct loop *open; /* the newest first */
    struct pk_thread *helpers[PK_MAX_THREADS];
    atomic_uint nhelpers, ncores;
    bool is_closing;
};

/*
 * Where this thread works. Only the threads of a running call have a seat, so calls share nothing.
 */
static _Thread_local struct seat {
    struct pool *pool;
    const struct loop *loop;
} seat;

static bool is_within(const struct loop *loop, const struct loop *outer)
{
    do
        loop = loop->outer;
    while (loop && loop != outer);
    return loop == outer;
}

/* The caller holds the mutex, which is let go during the work. */
static void run_share(struct pool *pool, struct loop *loop)
{
    unsigned index = loop->ntaken++;
    if (loop->ntaken == loop->nshares) {
        struct loop **link = &pool->open;
        while (*link && *link != loop)
            link = &(*link)->next;
        *link = loop->next;
    }
    pk_mutex_unlock(&pool->mutex);
    const struct loop *before = seat.loop;
    seat.loop = loop;
    loop->work(loop->context, index);
    seat.loop = before;
    pk_mutex_lock(&pool->mutex);
    if (++loop->ndone == loop->nshares) {
        loop->is_done = true;
        pk_mutex_announce(&pool->mutex);
    }
}

/* Runs a share of a loop within outer, or waits for a change. All loops are within NULL. */
static void help_or_wait(struct pool *pool, const struct loop *outer)
{
    struct loop *loop = pool->open;
    while (loop && !is_within(loop, outer))
        loop = loop->next;
    if (loop)
        run_share(pool, loop);
    else
        pk_mutex_wait(&pool->mutex);
}

static void serve(void *context)
{
    struct pool *pool = context;
    seat.pool = pool;
    pk_mutex_lock(&pool->mutex);
    while (!pool->is_closing)
        help_or_wait(pool, NULL);
    pk_mutex_unlock(&pool->mutex);
}

void pk_run_with_pool(void (*work)(void *context), void *context)
{
    struct pool pool = {0};
    pk_mutex_init(&pool.mutex);
    const struct seat before = seat;
    seat = (struct seat){.pool = &pool};
    work(context);
    seat = before;

    pk_mutex_lock(&pool.mutex);
    pool.is_closing = true;
    pk_mutex_announce(&pool.mutex);
    pk_mutex_unlock(&pool.mutex);
    for (unsigned i = 0; i < pool.nhelpers; i++)
        pk_thread_join(pool.helpers[i]);
    pk_mutex_free(&pool.mutex);
}

static void run_loop(void *context)
{
    struct loop *loop = context;
    struct pool *pool = seat.pool;
    pk_mutex_lock(&pool->mutex);
    loop->next = pool->open;
    pool->open = loop;
    pk_mutex_announce(&pool->mutex);
    while (pool->nhelpers + 1 < loop->nshares && pool->nhelpers < pk_max_nthreads_to_start()) {
        pool->helpers[pool->nhelpers] = pk_thread_start(serve, pool);
        if (!pool->helpers[pool->nhelpers])
            break;
        pool->nhelpers++;
    }
    while (loop->ntaken < loop->nshares)
        run_share(pool, loop);
    while (!loop->is_done)
        help_or_wait(pool, loop);
    pk_mutex_unlock(&pool->mutex);
}

void pk_run_threads(unsigned nthreads, void (*work)(void *context, unsigned index), void *context)
{
    struct loop loop = {.work = work, .context = context, .outer = seat.loop, .nshares = nthreads};
    if (nthreads == 1)
        work(context, 0);
    else if (nthreads && seat.pool)
        run_loop(&loop);
    else if (nthreads)
        pk_run_with_pool(run_loop, &loop);
}

void pk_help_until(const atomic_bool *flag)
{
    struct pool *pool = seat.pool;
    if (*flag)
        return;
    pk_mutex_lock(&pool->mutex);
    while (!*flag)
        help_or_wait(pool, seat.loop);
    pk_mutex_unlock(&pool->mutex);
}

void pk_raise_flag(atomic_bool *flag)
{
    *flag = true;
    struct pool *pool = seat.pool;
    if (!pool)
        return;
    pk_mutex_lock(&pool->mutex);
    pk_mutex_announce(&pool->mutex);
    pk_mutex_unlock(&pool->mutex);
}

unsigned pk_pool_size(void)
{
    return seat.pool ? seat.pool->nhelpers + 1 : 1;
}

/* Counting reads several files, so a pool does it once. */
unsigned pk_core_count(void)
{
    struct pool *pool = seat.pool;
    if (!pool)
        return pk_count_cores();
    if (!pool->ncores)
        pool->ncores = pk_count_cores();
    return pool->ncores;
}
