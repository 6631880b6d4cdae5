/*
 * names.c - an open-addressed table in shards, with a lock per shard for writers only.
 *
 * Slots are filled once and never change. A shard grows by publishing a larger copy, and the old
 * one lives on for readers who are still in it: at worst they miss, and look again under the lock.
 */
#include "base/names.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/arena.h"
#include "base/threads.h"

enum { SHARD_BITS = 6, FIRST_NSLOTS = 16, GROWTH_FACTOR = 4, MANY_NSLOTS = 1024 };

struct slot {
    uint64_t hash; /* valid once name is set */
    struct pk_name *_Atomic name;
};

struct slots {
    size_t mask;
    struct slot slot[];
};

struct shard {
    struct pk_spinlock lock;
    size_t count;
    char keep_neighbours_apart[PK_CACHE_LINE_NBYTES];
};

struct pk_namer {
    struct pk_names *names;
    struct pk_namer *next, *next_spare;
    struct pk_arena arena;
    char keep_neighbours_apart[PK_CACHE_LINE_NBYTES];
};

struct pk_names {
    struct slots *_Atomic slots[1 << SHARD_BITS]; /* apart from the locks, which change often */
    struct shard shards[1 << SHARD_BITS];
    struct pk_namer *_Atomic namers;
    struct pk_spinlock lock; /* of the spares */
    struct pk_namer *spares;
    atomic_size_t nexpected;
};

uint64_t pk_hash_bytes(const void *bytes, size_t nbytes)
{
    return XXH3_64bits(bytes, nbytes);
}

struct pk_wide_hash pk_hash_bytes_widely(const void *bytes, size_t nbytes)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, nbytes);
    return (struct pk_wide_hash){hash.low64, hash.high64};
}

int pk_name_compare(const struct pk_name *a, const struct pk_name *b)
{
    int order = memcmp(a->text, b->text, PK_MIN(a->length, b->length));
    return order ? order : PK_COMPARE(a->length, b->length);
}

struct pk_names *pk_names_new(void)
{
    return calloc(1, sizeof(struct pk_names));
}

void pk_names_free(struct pk_names *names)
{
    if (!names)
        return;
    for (struct pk_namer *namer = names->namers, *next; namer; namer = next) {
        next = namer->next;
        pk_arena_free(&namer->arena);
        free(namer);
    }
    free(names);
}

struct pk_namer *pk_names_namer(struct pk_names *names)
{
    if (!names)
        return NULL;
    pk_spin_lock(&names->lock);
    struct pk_namer *namer = names->spares;
    if (namer)
        names->spares = namer->next_spare;
    pk_spin_unlock(&names->lock);
    if (namer)
        return namer;
    namer = calloc(1, sizeof *namer);
    if (namer) {
        namer->names = names;
        namer->next = atomic_exchange(&names->namers, namer);
    }
    return namer;
}

struct pk_namer *pk_another_namer(const struct pk_namer *namer)
{
    return pk_names_namer(namer->names);
}

void pk_namer_release(struct pk_namer *namer)
{
    if (!namer)
        return;
    pk_spin_lock(&namer->names->lock);
    namer->next_spare = namer->names->spares;
    namer->names->spares = namer;
    pk_spin_unlock(&namer->names->lock);
}

void pk_names_expect(struct pk_namer *namer, size_t count)
{
    if (count > namer->names->nexpected)
        namer->names->nexpected = count;
}

/* Probes on from *index. */
static inline struct pk_name *next_with_hash(struct slots *slots, uint64_t hash, size_t *index)
{
    while (slots) {
        struct slot *slot = &slots->slot[(*index)++ & slots->mask];
        struct pk_name *name = atomic_load_explicit(&slot->name, memory_order_acquire);
        if (!name || slot->hash == hash)
            return name;
    }
    return NULL;
}

static struct pk_name *find(struct slots *slots, uint64_t hash, struct pk_text text)
{
    for (size_t index = (size_t)hash;;) {
        struct pk_name *name = next_with_hash(slots, hash, &index);
        if (!name ||
            (name->length == text.length && memcmp(name->text, text.data, text.length) == 0))
            return name;
    }
}

static void place(struct slots *slots, uint64_t hash, struct pk_name *name)
{
    size_t index = (size_t)hash & slots->mask;
    while (atomic_load_explicit(&slots->slot[index].name, memory_order_relaxed))
        index = (index + 1) & slots->mask;
    slots->slot[index].hash = hash;
    atomic_store_explicit(&slots->slot[index].name, name, memory_order_release);
}

static size_t capacity_of(size_t nslots)
{
    return nslots / 3 * 2;
}

static struct slots *enlarged(struct pk_namer *namer, struct slots *old)
{
    size_t nslots = old ? old->mask + 1 : FIRST_NSLOTS / GROWTH_FACTOR;
    nslots *= nslots < MANY_NSLOTS ? GROWTH_FACTOR : 2;
    while (capacity_of(nslots) < namer->names->nexpected >> SHARD_BITS)
        nslots *= 2;
    struct slots *slots =
        pk_arena_zeros(&namer->arena, 1, sizeof *slots + nslots * sizeof(struct slot));
    if (!slots)
        return NULL;
    slots->mask = nslots - 1;
    for (size_t i = 0; old && i <= old->mask; i++) {
        struct pk_name *name = atomic_load_explicit(&old->slot[i].name, memory_order_relaxed);
        if (name)
            place(slots, old->slot[i].hash, name);
    }
    return slots;
}

struct pk_name *pk_name_new(struct pk_arena *arena, struct pk_text text, uint64_t md5)
{
    struct pk_name *name = pk_arena_alloc(
        arena, PK_MAX(offsetof(struct pk_name, text) + text.length + 1, sizeof *name));
    if (!name)
        return NULL;
    name->md5 = md5;
    atomic_init(&name->totals, NULL);
    atomic_init(&name->is_sampled, false);
    name->length = text.length;
    memcpy(name->text, text.data, text.length);
    name->text[text.length] = '\0';
    return name;
}

/* The caller holds the shard's lock. */
static struct pk_name *insert(struct pk_namer *namer, size_t shard, uint64_t hash,
                              struct pk_text text, uint64_t md5)
{
    struct pk_names *names = namer->names;
    struct slots *slots = names->slots[shard];
    struct pk_name *name = find(slots, hash, text);
    if (name)
        return name;
    if (!slots || names->shards[shard].count > capacity_of(slots->mask)) {
        slots = enlarged(namer, slots);
        if (!slots)
            return NULL;
        names->slots[shard] = slots;
    }
    name = pk_name_new(&namer->arena, text, md5);
    if (!name)
        return NULL;
    place(slots, hash, name);
    names->shards[shard].count++;
    return name;
}

static size_t shard_of(uint64_t hash)
{
    return (size_t)(hash >> (64 - SHARD_BITS));
}

static struct pk_name *add(struct pk_namer *namer, struct pk_text text, uint64_t hash, uint64_t md5)
{
    struct pk_spinlock *lock = &namer->names->shards[shard_of(hash)].lock;
    pk_spin_lock(lock);
    struct pk_name *name = insert(namer, shard_of(hash), hash, text, md5);
    pk_spin_unlock(lock);
    return name;
}

struct pk_name *pk_intern(struct pk_namer *namer, struct pk_text text)
{
    uint64_t hash = pk_hash_bytes(text.data, text.length);
    struct pk_name *name = find(namer->names->slots[shard_of(hash)], hash, text);
    return name ? name : add(namer, text, hash, pk_md5(text));
}

/* Adds the texts whose names are still NULL, and hashes them together. */
static bool add_missing(struct pk_namer *namer, const struct pk_text *texts, const uint64_t *hashes,
                        size_t count, struct pk_name **names)
{
    struct pk_text missing[PK_NAME_BATCH];
    uint64_t md5s[PK_NAME_BATCH];
    size_t nmissing = 0;
    for (size_t i = 0; i < count; i++)
        if (!names[i])
            missing[nmissing++] = texts[i];
    if (nmissing)
        pk_md5_each(missing, nmissing, md5s);
    for (size_t i = 0, next = 0; next < nmissing; i++) {
        if (!names[i])
            names[i] = add(namer, texts[i], hashes[i], md5s[next++]);
        if (!names[i])
            return false;
    }
    return true;
}

bool pk_intern_batch(struct pk_namer *namer, const struct pk_text *texts, const uint64_t *md5s,
                     size_t count, struct pk_name **names)
{
    uint64_t hashes[PK_NAME_BATCH];
    struct slots *tables[PK_NAME_BATCH];
    for (size_t i = 0; i < count; i++) {
        hashes[i] = pk_hash_bytes(texts[i].data, texts[i].length);
        tables[i] = namer->names->slots[shard_of(hashes[i])];
        if (tables[i])
            __builtin_prefetch(&tables[i]->slot[hashes[i] & tables[i]->mask]);
    }
    for (size_t i = 0; i < count; i++) {
        size_t index = (size_t)hashes[i];
        names[i] = next_with_hash(tables[i], hashes[i], &index);
        if (md5s)
            __builtin_prefetch(names[i]);
        else if (names[i])
            pk_prefetch(names[i], sizeof **names + texts[i].length);
    }
    for (size_t i = 0; i < count; i++)
        if (names[i] && !(md5s && names[i]->md5 == md5s[i] && names[i]->length == texts[i].length))
            names[i] = find(tables[i], hashes[i], texts[i]);
    return add_missing(namer, texts, hashes, count, names);
}
