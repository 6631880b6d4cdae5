/*
 * There is no table of functions: a record's interned name points straight at its total. Nearly
 * every name has just one. The others of a name hang below that in a binary tree.
 *
 * Nothing ever leaves a tree, so a search takes no lock, and an insertion is one compare-and-swap
 * on an empty link. Only the addition locks the total, which two threads seldom want at once.
 */
#include "instr/merge/totals.h"

struct key {
    const struct pk_record *record;
    struct pk_origin origin;
    bool is_pseudo;
};

/* Reads only what never changes once a total is in a tree. */
static inline bool has_key(const struct pk_total *total, struct key key)
{
    const struct pk_record *a = &total->record;
    const struct pk_record *b = key.record;
    return a->hash == b->hash && a->ncounts == b->ncounts && a->bitmap_nbytes == b->bitmap_nbytes &&
           a->uniformity_nbytes == b->uniformity_nbytes &&
           memcmp(a->nsites, b->nsites, sizeof a->nsites) == 0 &&
           pk_origins_equal(total->origin, key.origin) && total->is_pseudo == key.is_pseudo;
}

/* A hash of the key, whose bits are the turns down a tree. That keeps the tree shallow. */
static uint64_t path_of(struct key key)
{
    const struct pk_record *record = key.record;
    uint64_t path =
        pk_scramble(record->hash) ^ record->ncounts ^ (uint64_t)record->bitmap_nbytes << 32;
    path = pk_scramble(path) ^ key.origin.flags ^ (uint64_t)key.origin.version << 16 ^
           (uint64_t)record->uniformity_nbytes << 32;
    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++)
        path = pk_scramble(path) ^ record->nsites[kind];
    return pk_scramble(path);
}

static void clear_data(struct pk_record *record)
{
    memset(record->counts, 0, record->ncounts * sizeof *record->counts);
    memset(record->sites, 0, pk_record_nsites(record) * sizeof *record->sites);
    memset(record->bitmap, 0, record->bitmap_nbytes);
    memset(record->uniformity, 0xff, record->uniformity_nbytes);
}

/* One allocation, so that the counters share cache lines with their total. */
static struct pk_total *new_total(struct pk_arena *arena, struct pk_name *name, struct key key)
{
    const struct pk_record *shape = key.record;
    size_t nsites = pk_record_nsites(shape);
    struct pk_total *total = pk_arena_alloc(
        arena, sizeof *total + shape->ncounts * sizeof *shape->counts +
                   nsites * sizeof *shape->sites + shape->bitmap_nbytes + shape->uniformity_nbytes);
    if (!total)
        return NULL;
    *total = (struct pk_total){.record = *shape, .origin = key.origin, .is_pseudo = key.is_pseudo};
    struct pk_record *record = &total->record;
    record->name = name;
    record->counts = (uint64_t *)(total + 1);
    record->sites = (struct pk_site *)(record->counts + record->ncounts);
    record->bitmap = (uint8_t *)(record->sites + nsites);
    record->uniformity = record->bitmap + record->bitmap_nbytes;
    clear_data(record);
    return total;
}

/* If another thread fills a link first, the search goes on from there, and ours may go unused. */
PK_NEVER_INLINE static struct pk_total *find_or_insert(struct pk_totals *totals,
                                                       struct pk_name *name, struct key key)
{
    struct pk_total *fresh = NULL;
    struct pk_total *root = name->totals;
    if (!root) {
        fresh = new_total(&totals->arena, name, key);
        if (!fresh)
            return NULL;
        if (atomic_compare_exchange_strong(&name->totals, &root, fresh))
            return PK_VEC_PUSH(&totals->names, name) ? fresh : NULL;
    }
    struct pk_total *total = root;
    if (has_key(total, key))
        return total;
    for (uint64_t path = path_of(key);; path >>= 1) {
        struct pk_total *_Atomic *link = &total->children[path & 1];
        total = *link;
        if (!total) {
            fresh = fresh ? fresh : new_total(&totals->arena, name, key);
            if (!fresh || atomic_compare_exchange_strong(link, &total, fresh))
                return fresh;
        }
        if (has_key(total, key))
            return total;
    }
}

/* Pseudo records do not add up: the first one stays, and is hot if any is. */
PK_NEVER_INLINE static void add_pseudo(struct pk_total *total, const struct pk_record *record,
                                       struct pk_source source, struct pk_adder *adder)
{
    uint64_t mark = PK_MAX(total->record.counts[0], record->counts[0]);
    if (!total->source.count || source.first_position < total->source.first_position) {
        clear_data(&total->record);
        pk_record_add(&total->record, record, UINT64_MAX, adder);
    }
    total->record.counts[0] = mark;
}

bool pk_totals_add(struct pk_totals *totals, const struct pk_record *record,
                   struct pk_origin origin, struct pk_source source, uint64_t weight)
{
    struct key key = {.record = record, .origin = origin, .is_pseudo = pk_record_is_pseudo(record)};
    struct pk_name *name = pk_rename(totals->renames, record->name);
    struct pk_total *total = name->totals;
    if (!total || !has_key(total, key))
        total = find_or_insert(totals, name, key);
    if (!total)
        return false;
    source.first_position += record->ordinal;
    source.first_ordinal += record->ordinal;
    struct pk_adder adder = {.arena = &totals->arena, .weight = key.is_pseudo ? 1 : weight};

    pk_spin_lock(&total->lock);
    /* A sum must not pass for a pseudo count, but a lone record is copied as it is. */
    uint64_t limit = total->source.count || weight > 1 ? PK_MAX_COUNT : UINT64_MAX;
    if (key.is_pseudo)
        add_pseudo(total, record, source, &adder);
    else if (pk_record_is_plain(record))
        pk_record_add_counts(&total->record, record, limit, &adder);
    else
        pk_record_add(&total->record, record, limit, &adder);
    pk_source_add(&total->source, source);
    if (adder.saturated && !total->saturated) {
        total->saturated = true;
        total->saturating_input = total->source.last_input;
    }
    pk_spin_unlock(&total->lock);
    return !adder.out_of_memory;
}
