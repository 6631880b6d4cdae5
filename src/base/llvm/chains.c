#include "base/llvm/chains.h"

#include <string.h>

static void push_front(struct pk_chains *chains, uint32_t item, uint64_t key)
{
    uint32_t *head = &chains->heads[key & (chains->nbuckets - 1)];
    chains->next[item] = *head;
    *head = item;
}

/* Walking a chain while pushing to the front reverses it; that is what must be reproduced. */
static bool rechain(struct pk_chains *chains, size_t nbuckets, const uint64_t *keys,
                    struct pk_arena *arena)
{
    if (nbuckets == chains->nbuckets)
        return true;
    struct pk_chains old = *chains;
    chains->nbuckets = nbuckets;
    chains->heads = pk_arena_array(arena, nbuckets, sizeof *chains->heads);
    if (!chains->heads)
        return false;
    memset(chains->heads, 0xff, nbuckets * sizeof *chains->heads);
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
    *chains = (struct pk_chains){.next = pk_arena_array(arena, count, sizeof *chains->next)};
    if (!chains->next || !rechain(chains, 64, keys, arena))
        return false;
    for (size_t i = 0; i < count; i++) {
        if ((i + 1) * 4 >= chains->nbuckets * 3 &&
            !rechain(chains, chains->nbuckets * 2, keys, arena))
            return false;
        push_front(chains, (uint32_t)i, keys[i]);
    }
    size_t final_nbuckets = 1;
    while (count > 2 && final_nbuckets <= count * 4 / 3)
        final_nbuckets *= 2;
    return rechain(chains, final_nbuckets, keys, arena);
}
