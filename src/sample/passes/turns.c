/*
 * turns.c - finding which turns must wait for which, and taking those that need not.
 *
 * The functions on a path from the root must keep their order. So as each joins the path, it is
 * linked to the two there whose turns come just before and after its own. The other pairs follow
 * from those.
 */
#include "sample/passes/turns.h"

#include "base/piles.h"
#include "base/threads.h"

enum { CONTEXTS_PER_TASK = 1 << 13, NRECENT_LINKS = 1 << 12 };

/* A link's key is an earlier turn, and below that a later one. */
typedef PK_VEC(struct pk_keyed) link_list;

struct linker {
    PK_VEC(uint32_t) path;   /* turns, by depth */
    PK_VEC(uint32_t) sorted; /* the same, from the earliest */
    link_list links;
    uint64_t recent[NRECENT_LINKS]; /* by hash; it keeps out most repeats */
    bool out_of_memory;
};

struct schedule {
    const struct pk_listed_contexts *contexts;
    bool (*visit)(void *context, unsigned thread, uint32_t turn);
    void *context;
    struct pk_mutex lock;
    link_list links;
    size_t *first_links; /* of each turn, and then the end */
    uint32_t *nawaited;  /* for each turn */
    uint32_t *ready;
    size_t nready, nleft;
    bool has_failed;
};

static void add_link(struct linker *l, uint32_t earlier, uint32_t later)
{
    uint64_t key = (uint64_t)earlier << 32 | later;
    uint64_t *recent = &l->recent[pk_scramble(key) % NRECENT_LINKS];
    if (*recent != key)
        l->out_of_memory |= !PK_VEC_PUSH(&l->links, (struct pk_keyed){.key = key});
    *recent = key;
}

/* Callers mostly have earlier turns, so both of these seldom move anything. */
static void enter(struct linker *l, uint32_t turn)
{
    uint32_t *sorted = l->sorted.items;
    size_t place = l->sorted.count++;
    for (; place && sorted[place - 1] > turn; place--)
        sorted[place] = sorted[place - 1];
    sorted[place] = turn;
    l->path.items[l->path.count++] = turn;
    if (place && sorted[place - 1] == turn)
        return;
    if (place)
        add_link(l, sorted[place - 1], turn);
    if (place + 1 < l->sorted.count)
        add_link(l, turn, sorted[place + 1]);
}

static void leave(struct linker *l)
{
    uint32_t turn = l->path.items[--l->path.count];
    size_t place = --l->sorted.count;
    for (uint32_t moved = l->sorted.items[place]; moved != turn;) {
        uint32_t next = l->sorted.items[--place];
        l->sorted.items[place] = moved;
        moved = next;
    }
}

static void enter_callers(struct linker *l, const struct pk_listed_context *all, size_t index)
{
    if (!all[index].depth)
        return;
    enter_callers(l, all, all[index].caller);
    enter(l, all[all[index].caller].turn);
}

static struct pk_error *link_range(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    struct schedule *s = context;
    const struct pk_listed_context *all = s->contexts->items;
    struct linker l = {0};
    uint32_t deepest = 0;
    for (size_t i = range.start; i < range.end; i++)
        deepest = PK_MAX(deepest, all[i].depth);
    bool ok = PK_VEC_RESERVE(&l.path, deepest + 1) && PK_VEC_RESERVE(&l.sorted, deepest + 1);
    if (ok)
        enter_callers(&l, all, range.start);
    for (size_t i = range.start; ok && i < range.end; i++) {
        while (l.path.count > all[i].depth)
            leave(&l);
        enter(&l, all[i].turn);
    }
    pk_mutex_lock(&s->lock);
    ok = ok && !l.out_of_memory && PK_VEC_APPEND(&s->links, l.links.items, l.links.count);
    pk_mutex_unlock(&s->lock);
    free(l.path.items);
    free(l.sorted.items);
    free(l.links.items);
    return ok ? NULL : pk_error_nomem();
}

static bool plan(struct schedule *s, unsigned nthreads)
{
    size_t nturns = s->nleft = s->contexts->nturns;
    s->first_links = calloc(nturns + 1, sizeof *s->first_links);
    s->nawaited = calloc(nturns + 1, sizeof *s->nawaited);
    s->ready = calloc(nturns + 1, sizeof *s->ready);
    if (!s->first_links || !s->nawaited || !s->ready ||
        pk_for_ranges(nthreads, s->contexts->count, CONTEXTS_PER_TASK, link_range, s) ||
        !pk_sort_keyed_on(nthreads, s->links.items, s->links.count))
        return false;
    size_t next = 0;
    for (size_t turn = 0; turn < nturns; s->first_links[++turn] = next)
        for (; next < s->links.count && s->links.items[next].key >> 32 == turn; next++)
            s->nawaited[(uint32_t)s->links.items[next].key]++;
    for (size_t turn = nturns; turn-- > 0;)
        if (!s->nawaited[turn])
            s->ready[s->nready++] = (uint32_t)turn;
    return true;
}

/* The turn that became ready last goes first, since its contexts are still in the cache. */
static void take_ready_turns(void *context, unsigned thread)
{
    struct schedule *s = context;
    pk_mutex_lock(&s->lock);
    while (s->nleft && !s->has_failed) {
        if (!s->nready) {
            pk_mutex_wait(&s->lock);
            continue;
        }
        uint32_t turn = s->ready[--s->nready];
        if (s->nready)
            pk_mutex_announce(&s->lock);
        pk_mutex_unlock(&s->lock);
        bool ok = s->visit(s->context, thread, turn);
        pk_mutex_lock(&s->lock);
        for (size_t i = s->first_links[turn]; i < s->first_links[turn + 1]; i++) {
            uint32_t later = (uint32_t)s->links.items[i].key;
            if (!--s->nawaited[later])
                s->ready[s->nready++] = later;
        }
        s->has_failed |= !ok;
        s->nleft--;
    }
    pk_mutex_announce(&s->lock);
    pk_mutex_unlock(&s->lock);
}

bool pk_take_turns(const struct pk_listed_contexts *contexts, unsigned nthreads,
                   bool (*visit)(void *context, unsigned thread, uint32_t turn), void *context)
{
    bool ok = true;
    if (nthreads == 1) {
        for (uint32_t turn = 0; ok && turn < contexts->nturns; turn++)
            ok = visit(context, 0, turn);
        return ok;
    }
    struct schedule s = {.contexts = contexts, .visit = visit, .context = context};
    pk_mutex_init(&s.lock);
    ok = plan(&s, nthreads);
    if (ok)
        pk_run_threads(nthreads, take_ready_turns, &s);
    pk_mutex_free(&s.lock);
    free(s.links.items);
    free(s.first_links);
    free(s.nawaited);
    free(s.ready);
    return ok && !s.has_failed;
}
