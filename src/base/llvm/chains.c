#include "base/llvm/chains.h"

#include <string.h>

enum { FIRST_NBUCKETS = 64 };

static void push_front(struct pk_chains *chains, size_t item, uint64_t key)
{
    uint32_t *head = &chains->heads[key & (chains->nbuckets - 1)];
    chains->next[item] = *head;
    *head = (uint32_t)item;
}

static bool make_buckets(struct pk_chains *chains, size_t nbuckets, struct pk_arena *arena)
{
    chains->nbuckets = nbuckets;
    chains->heads = pk_arena_array(arena, nbuckets, sizeof *chains->heads);
    if (chains->heads)
        memset(chains->heads, 0xff, nbuckets * sizeof *chains->heads);
    return chains->heads != NULL;
}

/* How many items LLVM has inserted before its table grows to nbuckets. */
static size_t count_before(size_t nbuckets)
{
    return nbuckets > FIRST_NBUCKETS ? nbuckets / 8 * 3 - 1 : 0;
}

/*
 * LLVM pushes each item to the front of its chain, and reverses the chains whenever the table
 * doubles. So an item ends before all earlier ones if an even number of doublings follow it, and
 * otherwise after them. That gives the order without the smaller tables.
 */
static void push_all(struct pk_chains *chains, const uint64_t *keys, size_t count)
{
    size_t last = chains->nbuckets;
    for (size_t size = last / 2; size >= FIRST_NBUCKETS; size /= 4)
        for (size_t i = count_before(size * 2); i-- > count_before(size);)
            push_front(chains, i, keys[i]);
    size_t first = last;
    while (first / 4 >= FIRST_NBUCKETS)
        first /= 4;
    for (size_t size = first; size <= last; size *= 4)
        for (size_t i = count_before(size); i < PK_MIN(count_before(size * 2), count); i++)
            push_front(chains, i, keys[i]);
}

/* A table that stays nearly empty is shrunk in the end, which reverses its chains once more. */
static bool shrink(struct pk_chains *chains, size_t nbuckets, const uint64_t *keys,
                   struct pk_arena *arena)
{
    struct pk_chains old = *chains;
    if (!make_buckets(chains, nbuckets, arena))
        return false;
    for (size_t bucket = 0; bucket < old.nbuckets; bucket++) {
        for (uint32_t item = old.heads[bucket], next; item != PK_END_OF_CHAIN; item = next) {
            next = chains->next[item];
            push_front(chains, item, keys[item]);
        }
    }
    return true;
}

bool pk_llvm_chains(struct pk_chains *chains, const uint64_t *keys, size_t count,
                    struct pk_arena *arena)
{
    size_t nbuckets = 1;
    while (count > 2 && nbuckets <= count * 4 / 3)
        nbuckets *= 2;
    *chains = (struct pk_chains){.next = pk_arena_array(arena, count, sizeof *chains->next)};
    if (!chains->next || !make_buckets(chains, PK_MAX(nbuckets, FIRST_NBUCKETS), arena))
        return false;
    push_all(chains, keys, count);
    return nbuckets == chains->nbuckets || shrink(chains, nbuckets, keys, arena);
}
