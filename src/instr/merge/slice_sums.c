#include "instr/merge/slice_sums.h"

enum { MAX_CHAIN_LENGTH = 8 }; /* past which a function is left to the reader */

struct pk_slice_sum {
    struct pk_slice_sum *next;
    uint64_t md5, hash;
    struct pk_text name;
    struct pk_source source;
    struct pk_origin origin;
    uint32_t ncounts;
    uint64_t counts[]; /* and then the name */
};

PK_NEVER_INLINE static struct pk_slice_sum *new_sum(struct pk_slice_sums *sums,
                                                    const struct pk_plain_function *function)
{
    size_t nbytes = sizeof(struct pk_slice_sum) + function->ncounts * sizeof(uint64_t);
    struct pk_slice_sum *sum = pk_arena_alloc(&sums->arena, nbytes + function->name.length);
    if (!sum || !PK_VEC_RESERVE(&sums->list, 1))
        return NULL;
    sums->list.items[sums->list.count++] = sum;
    char *name = memcpy((char *)sum + nbytes, function->name.data, function->name.length);
    *sum = (struct pk_slice_sum){.md5 = function->md5,
                                 .hash = function->hash,
                                 .name = {name, function->name.length},
                                 .origin = sums->origin,
                                 .ncounts = function->ncounts};
    memset(sum->counts, 0, sum->ncounts * sizeof *sum->counts);
    return sum;
}

/*
 * The low bits of the MD5 rise through a slice, so the chains are visited in the order of memory.
 */
static struct pk_slice_sum *sum_for(struct pk_slice_sums *sums,
                                    const struct pk_plain_function *function)
{
    struct pk_slice_sum **link =
        &sums->chains[(function->md5 << 2 | function->md5 >> 62) % PK_SLICE_NCHAINS];
    for (size_t i = 0; i < MAX_CHAIN_LENGTH; i++, link = &(*link)->next) {
        struct pk_slice_sum *sum = *link;
        if (!sum)
            return *link = new_sum(sums, function);
        if (sum->md5 == function->md5 && sum->hash == function->hash &&
            sum->ncounts == function->ncounts && pk_origins_equal(sum->origin, sums->origin) &&
            sum->name.length == function->name.length &&
            memcmp(sum->name.data, function->name.data, sum->name.length) == 0)
            return sum;
    }
    return NULL;
}

bool pk_slice_sums_add(void *context, const struct pk_plain_function *function)
{
    struct pk_slice_sums *sums = context;
    struct pk_slice_sum *sum = sum_for(sums, function);
    if (!sum)
        return false;
    bool saturated = false;
    uint64_t weight = sums->weight;
    for (size_t i = 0, count = sum->ncounts; i < count; i++)
        sum->counts[i] = pk_add_weighted(sum->counts[i], pk_load_le64(function->counts + i * 8),
                                         weight, PK_MAX_COUNT, &saturated);
    sums->saturated |= saturated;
    pk_source_add(&sum->source, pk_source_of(sums->input, 0));
    return true;
}

static bool fold_batch(struct pk_slice_sum **sums, size_t count, struct pk_namer *namer,
                       struct pk_totals *totals)
{
    struct pk_text texts[PK_NAME_BATCH];
    struct pk_name *names[PK_NAME_BATCH];
    for (size_t i = 0; i < count; i++)
        texts[i] = sums[i]->name;
    if (!pk_intern_batch(namer, texts, NULL, count, names))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct pk_slice_sum *sum = sums[i];
        const struct pk_record record = {
            .name = names[i], .hash = sum->hash, .counts = sum->counts, .ncounts = sum->ncounts};
        if (names[i]->md5 != sum->md5 ||
            !pk_totals_add(totals, &record, sum->origin, sum->source, 1))
            return false;
    }
    return true;
}

bool pk_slice_sums_fold(struct pk_slice_sums *sums, struct pk_namer *namer,
                        struct pk_totals *totals)
{
    bool ok = !sums->saturated;
    for (size_t start = 0; ok && start < sums->list.count; start += PK_NAME_BATCH)
        ok = fold_batch(sums->list.items + start, PK_MIN(sums->list.count - start, PK_NAME_BATCH),
                        namer, totals);
    sums->saturated = false;
    sums->list.count = 0;
    memset((void *)sums->chains, 0, sizeof sums->chains);
    pk_arena_reset(&sums->arena);
    return ok;
}

void pk_slice_sums_free(struct pk_slice_sums *sums)
{

    free((void *)sums->list.items);
    pk_arena_free(&sums->arena);
}
