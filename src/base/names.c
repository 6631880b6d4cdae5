/*
 * names.c - an open-addressed table in shards, with a lock per shard for writers only.
 *
 * Slots are filled once and never change. A shard grows by publishing a larger copy, and the old
 * one lives on for readers who are still in it: at worst they miss, and look again under the lock.
 */
#include "base/names.h"

#include <md5.h>
#include <pthread.h>
#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/arena.h"
#include "base/bytes.h"

enum { SHARD_BITS = 6, FIRST_NSLOTS = 16, GROWTH_FACTOR = 4 };

struct slot {
    uint64_t hash; /* valid once name is set */
    struct pk_name *_Atomic name;
};

struct slots {
    size_t mask;
    struct slot slot[];
};

struct shard {
    pthread_mutex_t lock;
    size_t count;
    char keep_neighbours_apart[PK_CACHE_LINE_NBYTES];
};

struct pk_namer {
    struct pk_names *names;
    struct pk_namer *next;
    struct pk_arena arena;
    char keep_neighbours_apart[PK_CACHE_LINE_NBYTES];
};

struct pk_names {
    struct slots *_Atomic slots[1 << SHARD_BITS]; /* apart from the locks, which change often */
    struct shard shards[1 << SHARD_BITS];
    struct pk_namer *_Atomic namers;
};

uint64_t pk_md5(struct pk_text text)
{
    MD5_CTX context;
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5Init(&context);
    MD5Update(&context, (const uint8_t *)text.data, text.length);
    MD5Final(digest, &context);
    return pk_load_le64(digest);
}

uint64_t pk_hash_bytes(const void *bytes, size_t nbytes)
{
    return XXH3_64bits(bytes, nbytes);
}

int pk_name_compare(const struct pk_name *a, const struct pk_name *b)
{
    int order = memcmp(a->text, b->text, PK_MIN(a->length, b->length));
    return order ? order : PK_COMPARE(a->length, b->length);
}

struct pk_names *pk_names_new(void)
{
    struct pk_names *names = calloc(1, sizeof *names);
    for (size_t i = 0; names && i < PK_COUNT_OF(names->shards); i++)
        pthread_mutex_init(&names->shards[i].lock, NULL);
    return names;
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
    for (size_t i = 0; i < PK_COUNT_OF(names->shards); i++)
        pthread_mutex_destroy(&names->shards[i].lock);
    free(names);
}

struct pk_namer *pk_names_namer(struct pk_names *names)
{
    struct pk_namer *namer = names ? calloc(1, sizeof *namer) : NULL;
    if (namer) {
        namer->names = names;
        namer->next = atomic_exchange(&names->namers, namer);
    }
    return namer;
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

static struct slots *enlarged(struct pk_arena *arena, struct slots *old)
{
    size_t nslots = old ? (old->mask + 1) * GROWTH_FACTOR : FIRST_NSLOTS;
    struct slots *slots = pk_arena_zeros(arena, 1, sizeof *slots + nslots * sizeof(struct slot));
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

/* The caller holds the shard's lock. */
static struct pk_name *insert(struct pk_namer *namer, size_t shard, uint64_t hash,
                              struct pk_text text, uint64_t md5)
{
    struct pk_names *names = namer->names;
    struct slots *slots = names->slots[shard];
    struct pk_name *name = find(slots, hash, text);
    if (name)
        return name;
    if (!slots || names->shards[shard].count > slots->mask / 3 * 2) {
        slots = enlarged(&namer->arena, slots);
        if (!slots)
            return NULL;
        names->slots[shard] = slots;
    }
    name = pk_arena_alloc(&namer->arena, sizeof *name + text.length + 1);
    if (!name)
        return NULL;
    name->md5 = md5;
    atomic_init(&name->attachment, NULL);
    name->length = text.length;
    memcpy(name->text, text.data, text.length);
    name->text[text.length] = '\0';
    place(slots, hash, name);
    names->shards[shard].count++;
    return name;
}

static size_t shard_of(uint64_t hash)
{
    return (size_t)(hash >> (64 - SHARD_BITS));
}

static struct pk_name *intern_hashed(struct pk_namer *namer, struct pk_text text, uint64_t hash)
{
    struct pk_names *names = namer->names;
    size_t shard = shard_of(hash);
    struct pk_name *name = find(names->slots[shard], hash, text);
    if (name)
        return name;
    uint64_t md5 = pk_md5(text);
    pthread_mutex_lock(&names->shards[shard].lock);
    name = insert(namer, shard, hash, text, md5);
    pthread_mutex_unlock(&names->shards[shard].lock);
    return name;
}

struct pk_name *pk_intern(struct pk_namer *namer, struct pk_text text)
{
    return intern_hashed(namer, text, pk_hash_bytes(text.data, text.length));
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
        if (names[i])
            pk_prefetch(names[i], sizeof **names + (md5s ? 0 : texts[i].length));
    }
    for (size_t i = 0; i < count; i++) {
        if (md5s && names[i] && names[i]->md5 == md5s[i] && names[i]->length == texts[i].length)
            continue;
        names[i] = intern_hashed(namer, texts[i], hashes[i]);
        if (!names[i])
            return false;
    }
    return true;
}
