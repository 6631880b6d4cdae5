#include "instr/raw/shared.h"

enum { SMALLEST_SHARED_NBYTES = 4 << 20 };

void pk_layout_pool_init(struct pk_layout_pool *pool)
{
    *pool = (struct pk_layout_pool){0};
    pk_mutex_init(&pool->lock);
}

void pk_layout_pool_free(struct pk_layout_pool *pool)
{
    pk_mutex_free(&pool->lock);
    free((void *)pool->held.items);
}

bool pk_is_worth_sharing(const struct pk_raw_part *part)
{
    return part->records.count * part->shape.nbytes + part->counters.count * sizeof(uint64_t) >=
           SMALLEST_SHARED_NBYTES;
}

static struct pk_shared_layout *next_alike(const struct pk_layout_pool *pool, uint64_t after,
                                           const struct pk_raw_part *part)
{
    for (size_t i = 0; i < pool->held.count; i++) {
        struct pk_shared_layout *shared = pool->held.items[i];
        if (shared->number > after && shared->nrecords == part->records.count &&
            shared->ncounters == part->counters.count)
            return shared;
    }
    return NULL;
}

static struct pk_shared_layout *enter(struct pk_layout_pool *pool, const struct pk_raw_part *part)
{
    struct pk_shared_layout *shared = calloc(1, sizeof *shared);
    if (!shared || !PK_VEC_PUSH(&pool->held, shared)) {
        free(shared);
        return NULL;
    }
    shared->pool = pool;
    shared->number = ++pool->nmade;
    shared->nrecords = part->records.count;
    shared->ncounters = part->counters.count;
    pk_mutex_init(&shared->whole.lock);
    for (size_t i = 0; i < PK_NSTRIPES; i++)
        pk_mutex_init(&shared->stripes[i].lock);
    return shared;
}

/* A damaged file's layout is not shared: each thread that waited for it tries its own file. */
static struct pk_shared_layout *decode(struct pk_shared_layout *shared,
                                       const struct pk_raw_part *part, struct pk_cursor *c,
                                       struct pk_name_decoder *decoder)
{
    if (!pk_raw_layout_decode(&shared->layout, part, c, decoder)) {
        pk_let_go_of_layout(shared);
        pk_shared_layout_free(shared);
        return NULL;
    }
    pk_mutex_lock(&shared->pool->lock);
    shared->is_decoded = true;
    pk_mutex_announce(&shared->pool->lock);
    pk_mutex_unlock(&shared->pool->lock);
    return shared;
}

struct pk_shared_layout *pk_hold_layout(struct pk_layout_pool *pool, uint64_t after,
                                        const struct pk_raw_part *part, struct pk_cursor *c,
                                        struct pk_name_decoder *decoder, bool *is_own)
{
    struct pk_shared_layout *shared;
    pk_mutex_lock(&pool->lock);
    while ((shared = next_alike(pool, after, part)) && !shared->is_decoded)
        pk_mutex_wait(&pool->lock);
    *is_own = !shared;
    shared = shared ? shared : enter(pool, part);
    if (shared)
        shared->nholders++;
    pk_mutex_unlock(&pool->lock);
    if (!pk_cursor_allocated(c, shared != NULL))
        return NULL;
    return *is_own ? decode(shared, part, c, decoder) : shared;
}

bool pk_let_go_of_layout(struct pk_shared_layout *shared)
{
    struct pk_layout_pool *pool = shared->pool;
    pk_mutex_lock(&pool->lock);
    bool is_last = !--shared->nholders;
    size_t nkept = 0;
    for (size_t i = 0; i < pool->held.count; i++)
        if (pool->held.items[i]->nholders)
            pool->held.items[nkept++] = pool->held.items[i];
    pool->held.count = nkept;
    pk_mutex_announce(&pool->lock);
    pk_mutex_unlock(&pool->lock);
    return is_last;
}

void pk_shared_layout_free(struct pk_shared_layout *shared)
{
    for (size_t i = 0; i <= PK_NSTRIPES; i++) {
        struct pk_stripe *stripe = i < PK_NSTRIPES ? &shared->stripes[i] : &shared->whole;
        pk_mutex_free(&stripe->lock);
        pk_arena_free(&stripe->arena);
    }
    pk_raw_layout_free(&shared->layout);
    free(shared);
}
