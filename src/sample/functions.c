#include "sample/functions.h"

#include "os/pages.h"
#include "sample/counts.h"

bool pk_functions_init(struct pk_functions *functions)
{
    *functions = (struct pk_functions){.names = pk_names_new()};
    pk_mutex_init(&functions->lock);
    return functions->names != NULL;
}

void pk_functions_free(struct pk_functions *functions)
{
    pk_mutex_free(&functions->lock);
    pk_map_free(&functions->by_md5);
    pk_renames_free(&functions->renames);
    pk_names_free(functions->names);
}

uint64_t pk_functions_enter(struct pk_functions *functions, struct pk_name *name)
{
    if (!name)
        return PK_THE_LINE_ITSELF;
    name = pk_rename(&functions->renames, name);
    if (name->is_sampled) /* so only the first use of a name takes the lock */
        return name->md5;
    pk_mutex_lock(&functions->lock);
    const struct pk_name *holder = pk_map_get(&functions->by_md5, name->md5);
    if (holder && holder != name) {
        functions->clash[0] = holder;
        functions->clash[1] = name;
    }
    bool added = pk_map_add(&functions->by_md5, name->md5, name);
    pk_mutex_unlock(&functions->lock);
    if (!added)
        return PK_THE_LINE_ITSELF;
    name->is_sampled = true;
    return name->md5;
}

const struct pk_name *pk_functions_name(struct pk_functions *functions, uint64_t md5)
{
    pk_mutex_lock(&functions->lock);
    const struct pk_name *name = pk_map_get(&functions->by_md5, md5);
    pk_mutex_unlock(&functions->lock);
    return name;
}

struct pk_error *pk_functions_check(struct pk_functions *functions)
{
    pk_mutex_lock(&functions->lock);
    const struct pk_name *clash[] = {functions->clash[0], functions->clash[1]};
    pk_mutex_unlock(&functions->lock);
    if (!clash[0])
        return NULL;
    return pk_error_of(
        PK_ERR_CONFLICT, PK_CODE_MD5_CLASH,
        "the names %s and %s have the same MD5, so a compiler would mix their samples",
        clash[0]->text, clash[1]->text);
}

enum { MIN_NSLOTS = 1 << 8, MAX_NSLOTS = 1 << 18, TEXT_NBYTES_PER_SLOT = 128, NWAYS = 4 };

struct pk_cached_function {
    uint64_t hash, function;
};

void pk_function_cache_free(struct pk_function_cache *cache)
{
    pk_pages_free(cache->slots, cache->nslots * sizeof *cache->slots);
    *cache = (struct pk_function_cache){0};
}

bool pk_function_cache_fit(struct pk_function_cache *cache, size_t text_nbytes)
{
    size_t nslots = MIN_NSLOTS;
    while (nslots < PK_MIN(text_nbytes / TEXT_NBYTES_PER_SLOT, MAX_NSLOTS))
        nslots *= 2;
    if (nslots > cache->nslots) {
        pk_function_cache_free(cache);
        cache->slots = pk_pages_alloc(nslots * sizeof *cache->slots);
        cache->nslots = cache->slots ? nslots : 0;
    }
    return cache->slots != NULL;
}

/*
 * A set-associative cache. The low half of the hash picks a set of NWAYS slots, which fill one
 * cache line, and the high half stands for the name. A miss pushes out the set's oldest.
 */
uint64_t pk_functions_enter_cached(struct pk_functions *functions, struct pk_function_cache *cache,
                                   struct pk_namer *namer, struct pk_text name)
{
    struct pk_wide_hash hash = pk_hash_bytes_widely(name.data, name.length);
    struct pk_cached_function *ways = &cache->slots[hash.low & (cache->nslots - NWAYS)];
    for (size_t i = 0; i < NWAYS; i++)
        if (ways[i].hash == hash.high && ways[i].function != PK_THE_LINE_ITSELF)
            return ways[i].function;
    memmove(ways + 1, ways, (NWAYS - 1) * sizeof *ways);
    ways[0] = (struct pk_cached_function){hash.high,
                                          pk_functions_enter(functions, pk_intern(namer, name))};
    return ways[0].function;
}
