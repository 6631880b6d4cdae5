/*
 * All entries go into one array, in the order in which LLVM adds them: allocations by their
 * contexts, and then call sites by their first use. They are dealt to piles by function, and each
 * pile makes its own functions.
 */
#include "memprof/format/raw_functions.h"

#include "base/piles.h"

enum { PILES_PER_THREAD = 4, RANGE_NUSES = 1 << 12, LOOKAHEAD = 32 };

/* The first time that an address is found innermost in a stack, or further out. */
enum use_kind { AS_INNERMOST, AS_OUTER, NUSE_KINDS };

struct made_function {
    struct pk_heap_function function;
    const struct pk_heap_address *last_site; /* which an address with two of its frames repeats */
};

struct listing {
    const struct pk_raw_dumps *dumps;
    size_t nranges; /* of its records */
    const struct pk_raw_addresses *addresses;
    struct pk_keyed *uses; /* the position of each, and its address and kind as one number */
    size_t nuses;

    struct pk_keyed *entries; /* the id of a function, and an allocation or a call site's address */
    size_t nentries;
    size_t *starts; /* among those: of each range of records, and then of each range of uses */
    struct pk_piles piles;
    size_t largest_pile; /* goes first, since one allocator may have half of all entries */
    struct pk_lender lender;
    PK_VEC(struct pk_keyed)
    *made; /* for each pile: the first entry of each function, and the function */
};

static struct pk_error *list_uses(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct listing *l = context;
    for (size_t i = range.start; i < range.end; i++) {
        const struct pk_raw_address *address = &l->addresses->items[i / NUSE_KINDS];
        l->uses[i] = (struct pk_keyed){.key = i % NUSE_KINDS == AS_OUTER ? address->slot->first
                                                                         : address->first_innermost,
                                       .number = i};
    }
    return NULL;
}

static bool repeats_innermost_function(const struct pk_heap_location *location)
{
    for (size_t i = 1; i < location->stack->depth; i++)
        if (location->frames[i]->function == location->frames[0]->function)
            return true;
    return false;
}

/*
 * An address is a call site of every function that has a frame there, but for the innermost frame
 * of a stack, which is the allocation itself. This gives the frames that no earlier use has listed.
 */
static struct pk_range new_frames_of(const struct listing *l, struct pk_keyed use)
{
    if (!use.key)
        return (struct pk_range){0};
    const struct pk_raw_address *address = &l->addresses->items[use.number / NUSE_KINDS];
    bool is_outer = use.number % NUSE_KINDS == AS_OUTER;
    uint64_t other = is_outer ? address->first_innermost : address->slot->first;
    if (!other || other > use.key)
        return (struct pk_range){.start = !is_outer, .end = address->slot->depth};
    const struct pk_heap_location *location =
        l->addresses->answers[use.number / NUSE_KINDS].location;
    return (struct pk_range){.end = is_outer && !repeats_innermost_function(location)};
}

static struct pk_error *count_call_sites(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct listing *l = context;
    size_t count = 0;
    for (size_t i = range.start; i < range.end; i++) {
        struct pk_range frames = new_frames_of(l, l->uses[i]);
        count += frames.end - frames.start;
    }
    l->starts[l->nranges + range.index + 1] = count;
    return NULL;
}

static struct pk_error *enter_call_sites(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct listing *l = context;
    struct pk_keyed *next = l->entries + l->starts[l->nranges + range.index];
    for (size_t i = range.start; i < range.end; i++) {
        struct pk_heap_address *site = &l->addresses->answers[l->uses[i].number / NUSE_KINDS];
        struct pk_range frames = new_frames_of(l, l->uses[i]);
        for (size_t j = frames.start; j < frames.end; j++)
            *next++ =
                (struct pk_keyed){.key = site->location->frames[j]->function, .pointer = site};
    }
    return NULL;
}

static struct pk_error *enter_allocations(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct listing *l = context;
    struct pk_keyed *next = l->entries + l->starts[range.index];
    for (size_t i = range.start; i < range.end; i++) {
        const struct pk_raw_record *record = &l->dumps->records[i];
        if (!record->starts_context || !record->allocation)
            continue;
        const struct pk_heap_location *location = l->addresses->answers[record->innermost].location;
        for (size_t j = 0; j < location->stack->depth; j++)
            *next++ = (struct pk_keyed){.key = location->frames[j]->function,
                                        .pointer = record->allocation};
    }
    return NULL;
}

static bool make_entries(struct listing *l, const size_t *nentries)
{
    unsigned nthreads = l->dumps->nthreads;
    struct pk_arena *scratch = l->dumps->scratch;
    size_t nparts = l->nranges + pk_nranges(l->nuses, RANGE_NUSES);
    l->uses = pk_arena_array(scratch, l->nuses, sizeof *l->uses);
    l->starts = pk_arena_zeros(scratch, nparts + 1, sizeof *l->starts);
    if (!l->uses || !l->starts)
        return false;
    pk_for_ranges(nthreads, l->nuses, RANGE_NUSES, list_uses, l);
    if (!pk_sort_keyed_on(nthreads, l->uses, l->nuses))
        return false;
    pk_for_ranges(nthreads, l->nuses, RANGE_NUSES, count_call_sites, l);
    for (size_t i = 0; i < nparts; i++)
        l->starts[i + 1] += l->starts[i] + (i < l->nranges ? nentries[i] : 0);

    l->nentries = l->starts[nparts];
    l->entries = pk_arena_array(scratch, l->nentries, sizeof *l->entries);
    if (!l->entries)
        return false;
    pk_for_ranges(nthreads, l->dumps->nrecords, PK_RAW_RANGE_NRECORDS, enter_allocations, l);
    pk_for_ranges(nthreads, l->nuses, RANGE_NUSES, enter_call_sites, l);
    return true;
}

static size_t pile_of(const void *context, size_t item)
{
    const struct listing *l = context;
    return pk_pile_of_hash(l->entries[item].key, l->piles.count);
}

static size_t find_largest(const struct pk_piles *piles)
{
    const size_t *starts = piles->starts;
    size_t largest = 0;
    for (size_t i = 1; i < piles->count; i++)
        if (starts[i + 1] - starts[i] > starts[largest + 1] - starts[largest])
            largest = i;
    return largest;
}

static bool add_entry(const struct listing *l, size_t index, struct made_function *made,
                      struct pk_arena *arena)
{
    if (index < l->starts[l->nranges])
        return PK_VEC_PUSH(&made->function.allocations, l->entries[index].pointer);
    const struct pk_heap_address *site = l->entries[index].pointer;
    if (site == made->last_site)
        return true;
    made->last_site = site;
    return pk_add_heap_call_site(arena, &made->function, site->location->stack) != NULL;
}

static struct pk_error *make_functions(void *context, unsigned thread, size_t turn)
{
    (void)thread;
    struct listing *l = context;
    size_t pile = (l->largest_pile + turn) % l->piles.count;
    struct pk_arena arena = {.lender = &l->lender};
    struct pk_map by_id = {0};
    bool ok = true;
    for (size_t i = l->piles.starts[pile]; ok && i < l->piles.starts[pile + 1]; i++) {
        if (i + LOOKAHEAD < l->piles.starts[pile + 1])
            __builtin_prefetch(&l->entries[l->piles.items[i + LOOKAHEAD]]);
        size_t index = l->piles.items[i];
        uint64_t id = l->entries[index].key;
        struct made_function *made = (struct made_function *)pk_map_get(&by_id, id);
        if (!made) {
            made =
                pk_arena_copy(&arena, &(struct made_function){.function.id = id}, 1, sizeof *made);
            ok = made && pk_map_add(&by_id, id, made) &&
                 PK_VEC_PUSH(&l->made[pile], (struct pk_keyed){.key = index, .pointer = made});
        }
        ok = ok && add_entry(l, index, made, &arena);
    }
    pk_map_free(&by_id);
    return ok ? NULL : pk_error_nomem();
}

/* The entries are done with, so their array serves to sort the functions, which are fewer. */
static bool order_functions(const struct listing *l, unsigned nthreads,
                            struct pk_heap_profile *profile)
{
    size_t count = 0;
    for (size_t pile = 0; pile < l->piles.count; pile++)
        for (size_t i = 0; i < l->made[pile].count; i++)
            l->entries[count++] = l->made[pile].items[i];
    if (!pk_sort_keyed_on(nthreads, l->entries, count) ||
        !PK_VEC_RESERVE(&profile->functions, count))
        return false;
    for (size_t i = 0; i < count; i++)
        profile->functions.items[profile->functions.count++] = l->entries[i].pointer;
    return true;
}

bool pk_list_raw_functions(struct pk_heap_profile *profile, const struct pk_raw_dumps *dumps,
                           const struct pk_raw_addresses *addresses, const size_t *nentries)
{
    unsigned nthreads = dumps->nthreads;
    size_t npiles = (size_t)nthreads * PILES_PER_THREAD;
    struct listing l = {.dumps = dumps,
                        .nranges = pk_nranges(dumps->nrecords, PK_RAW_RANGE_NRECORDS),
                        .addresses = addresses,
                        .nuses = addresses->count * NUSE_KINDS,
                        .lender = {.arena = &profile->arena},
                        .made = calloc(npiles, sizeof *l.made)};
    bool ok = l.made && make_entries(&l, nentries);
    if (ok)
        ok = pk_deal(&l.piles, nthreads, l.nentries, npiles, pile_of, &l);
    if (ok) {
        l.largest_pile = find_largest(&l.piles);
        ok = !pk_for_each(nthreads, npiles, make_functions, &l);
    }
    if (ok)
        ok = order_functions(&l, nthreads, profile);

    for (size_t pile = 0; l.made && pile < npiles; pile++) {
        for (size_t i = 0; !ok && i < l.made[pile].count; i++)
            pk_heap_function_free(l.made[pile].items[i].pointer);
        free(l.made[pile].items);
    }
    pk_piles_free(&l.piles);
    free(l.made);
    return ok;
}
