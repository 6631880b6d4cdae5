/*
 * The total's functions are split into shards by their ids. An input's functions are dealt to the
 * shards, and each shard takes its own on one thread.
 */
#include "memprof/merge/merge.h"

#include "base/piles.h"

enum { NSHARDS = 256 };

struct summed_function {
    struct pk_heap_function function;
    uint32_t number; /* within its shard */
};

struct shard {
    struct pk_map functions;  /* by id */
    struct pk_map call_sites; /* by the numbers of function and stack */
    struct pk_map callees;    /* by a hash of call site and callee */
};

struct pk_heap_indexes {
    struct shard shards[NSHARDS];
    struct pk_arena arenas[PK_MAX_THREADS]; /* each borrows from the total's */
};

void pk_heap_merge_init(struct pk_heap_merge *merge, const struct pk_heap_options *options,
                        unsigned nthreads, struct pk_heap_profile *total)
{
    *merge = (struct pk_heap_merge){.total = total,
                                    .lender = {.arena = &total->arena},
                                    .nthreads = nthreads,
                                    .invents_hotness = options->invents_hotness};
    total->evidence = (struct pk_heap_evidence){.common_schema = PK_FULL_SCHEMA,
                                                .wanted_schema = pk_wanted_heap_fields(options)};
    pk_rand_seed(&merge->random, options->seed);
}

void pk_heap_merge_free(struct pk_heap_merge *merge)
{
    for (size_t i = 0; merge->indexes && i < NSHARDS; i++) {
        pk_map_free(&merge->indexes->shards[i].functions);
        pk_map_free(&merge->indexes->shards[i].call_sites);
        pk_map_free(&merge->indexes->shards[i].callees);
    }
    free(merge->indexes);
}

static bool add_callees(struct shard *shard, struct pk_heap_function *function,
                        struct pk_heap_call_site *to, const struct pk_heap_call_site *from)
{
    for (size_t i = 0; i < from->callees.count; i++) {
        const uint64_t identity[] = {(uintptr_t)to, from->callees.items[i]};
        uint64_t key = pk_hash_bytes(identity, sizeof identity);
        if (pk_map_get(&shard->callees, key))
            continue;
        if (!pk_map_add(&shard->callees, key, to) ||
            !pk_add_callee(function, to, from->callees.items[i]))
            return false;
    }
    return true;
}

/* The first input to have a function keeps its repeats, as in LLVM. Later ones add what is new. */
static bool add_call_sites(struct shard *shard, struct pk_arena *arena, struct summed_function *to,
                           const struct pk_heap_function *from)
{
    bool is_first = !to->function.call_sites.count;
    for (size_t i = 0; i < from->call_sites.count; i++) {
        const struct pk_heap_stack *stack = from->call_sites.items[i]->stack;
        uint64_t key = (uint64_t)to->number << 32 | stack->number;
        struct pk_heap_call_site *site =
            is_first ? NULL : (struct pk_heap_call_site *)pk_map_get(&shard->call_sites, key);
        if (!site)
            site = pk_add_heap_call_site(arena, &to->function, stack);
        if (!site || !pk_map_add(&shard->call_sites, key, site) ||
            !add_callees(shard, &to->function, site, from->call_sites.items[i]))
            return false;
    }
    return true;
}

/* The adding of one input. */
struct addition {
    struct pk_heap_indexes *indexes;
    const struct pk_heap_profile *profile;
    struct pk_piles by_shard;
    struct match {
        struct summed_function *summed;
        bool is_new;
        size_t nallocations; /* that it adds */
    } *matches;              /* one for each of the input's functions */
};

static size_t shard_of(const void *context, size_t item)
{
    const struct pk_heap_profile *profile = context;
    return pk_pile_of_hash(pk_scramble(profile->functions.items[item]->id), NSHARDS);
}

static bool find_or_add_function(struct shard *shard, struct pk_arena *arena, uint64_t id,
                                 struct match *match)
{
    match->summed = (struct summed_function *)pk_map_get(&shard->functions, id);
    if (match->summed)
        return true;
    struct summed_function fresh = {.function.id = id, .number = (uint32_t)shard->functions.count};
    match->summed = pk_arena_copy(arena, &fresh, 1, sizeof fresh);
    match->is_new = match->summed && pk_map_add(&shard->functions, id, match->summed);
    return match->is_new;
}

static struct pk_error *add_to_shard(void *context, unsigned thread, size_t index)
{
    const struct addition *a = context;
    struct shard *shard = &a->indexes->shards[index];
    struct pk_arena *arena = &a->indexes->arenas[thread];
    for (size_t i = a->by_shard.starts[index]; i < a->by_shard.starts[index + 1]; i++) {
        struct pk_heap_function *from = a->profile->functions.items[a->by_shard.items[i]];
        struct match *match = &a->matches[a->by_shard.items[i]];
        if (!find_or_add_function(shard, arena, from->id, match))
            return pk_error_nomem();
        struct summed_function *to = match->summed;
        match->nallocations = from->allocations.count;
        if (!pk_move_allocations(&to->function, from))
            return pk_error_nomem();
        if (!add_call_sites(shard, arena, to, from))
            return pk_error_nomem();
    }
    return NULL;
}

/* Replaces the last count allocations of a function. The draws must come in LLVM's order. */
static bool invent_hotness(struct pk_heap_merge *merge, struct pk_heap_function *function,
                           size_t count)
{
    for (size_t i = function->allocations.count - count; i < function->allocations.count; i++) {
        const struct pk_allocation *from = function->allocations.items[i];
        bool is_cold = pk_rand_draw(&merge->random) % 2;
        struct pk_heap_values values = pk_values_of(from);
        values.of[PK_HEAP_LIFETIME_DENSITY] = is_cold ? 0 : UINT64_MAX;
        values.of[PK_HEAP_TOTAL_LIFETIME] = is_cold ? UINT64_MAX : 0;
        function->allocations.items[i] = pk_new_allocation(
            merge->indexes->arenas, from->stack, from->schema | PK_HOT_COLD_SCHEMA, &values, 0);
        if (!function->allocations.items[i])
            return false;
    }
    return true;
}

static bool make_indexes(struct pk_heap_merge *merge)
{
    merge->indexes = calloc(1, sizeof *merge->indexes);
    for (size_t i = 0; merge->indexes && i < PK_MAX_THREADS; i++)
        merge->indexes->arenas[i].lender = &merge->lender;
    return merge->indexes != NULL;
}

static bool add_functions(struct pk_heap_merge *merge, const struct pk_heap_profile *profile)
{
    struct pk_heap_profile *total = merge->total;
    size_t count = profile->functions.count;
    if ((!merge->indexes && !make_indexes(merge)) || !PK_VEC_RESERVE(&total->functions, count))
        return false;
    unsigned nthreads = pk_heap_threads(merge->nthreads, pk_count_heap_entries(profile));
    struct addition a = {.indexes = merge->indexes,
                         .profile = profile,
                         .matches = calloc(count + 1, sizeof *a.matches)};
    bool ok = a.matches && pk_deal(&a.by_shard, nthreads, count, NSHARDS, shard_of, profile);
    if (ok)
        ok = !pk_for_each(nthreads, NSHARDS, add_to_shard, &a);
    /* Even after a failure, since the total frees only the functions that it lists. */
    for (size_t i = 0; a.matches && i < count; i++)
        if (a.matches[i].is_new)
            total->functions.items[total->functions.count++] = &a.matches[i].summed->function;
    for (size_t i = 0; ok && merge->invents_hotness && i < count; i++)
        ok = invent_hotness(merge, &a.matches[i].summed->function, a.matches[i].nallocations);
    for (size_t i = 0; i < NSHARDS; i++)
        total->evidence.has_callees |= merge->indexes->shards[i].callees.count > 0;
    pk_piles_free(&a.by_shard);
    free(a.matches);
    return ok;
}

static void add_evidence(struct pk_heap_evidence *sum, const struct pk_heap_profile *profile)
{
    const struct pk_heap_evidence *own = &profile->evidence;
    bool is_indexed = profile->encoding == PK_HEAP_INDEXED;
    sum->missing_fields |= own->missing_fields;
    if (own->wanted_schema) { /* it is itself a sum */
        sum->common_schema &= own->common_schema;
        sum->valued_schema |= own->valued_schema;
        sum->has_extras_input |= own->has_extras_input;
        return;
    }
    if (profile->functions.count) {
        sum->common_schema &= profile->encoding == PK_HEAP_YAML ? 0 : profile->schema;
        /* Most of a raw file's fields are dropped as a matter of course. */
        if (profile->encoding != PK_HEAP_YAML)
            sum->valued_schema |=
                profile->schema & (is_indexed ? PK_FULL_SCHEMA : PK_HOT_COLD_SCHEMA);
    }
    sum->has_extras_input |= is_indexed && pk_heap_format(profile->version)->has_extras;
}

static void warn_of_weight(struct pk_heap_merge *merge, const struct pk_input *input,
                           const struct pk_listener *listener)
{
    if (merge->has_warned_of_weights ||
        input->given_weight.numerator == input->given_weight.denominator)
        return;
    merge->has_warned_of_weights = true;
    pk_note_about(listener, PK_NOTE_WARNING, PK_NO_CODE, input->path,
                  "weights do not apply to MemProf data, which compilers judge by its averages");
}

bool pk_heap_merge_add(struct pk_heap_merge *merge, struct pk_heap_profile *profile,
                       const struct pk_input *input, const struct pk_listener *listener)
{
    add_evidence(&merge->total->evidence, profile);
    if (merge->invents_hotness)
        merge->total->evidence.missing_fields &= ~(uint32_t)PK_HOT_COLD_SCHEMA;
    warn_of_weight(merge, input, listener);
    if (!add_functions(merge, profile))
        return false;
    return pk_data_accesses_add(&merge->total->data, &profile->data, NULL);
}
