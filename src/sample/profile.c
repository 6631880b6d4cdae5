#include "sample/profile.h"

#include "base/piles.h"
#include "sample/contexts.h"
#include "sample/wording.h"

struct pk_thread_arenas {
    struct pk_lender lender;
    struct {
        char keep_neighbours_apart[PK_CACHE_LINE_NBYTES];
        struct pk_arena arena;
    } threads[PK_MAX_THREADS];
};

struct pk_sample_profile *pk_sample_new(struct pk_functions *functions)
{
    struct pk_sample_profile *profile = calloc(1, sizeof *profile);
    if (profile)
        profile->functions = functions;
    return profile;
}

void pk_sample_reset(struct pk_sample_profile *profile)
{
    pk_map_free(&profile->symbols);
    pk_map_free(&profile->provenance);
    pk_arena_reset(&profile->arena);
    free(profile->thread_arenas);
    *profile = (struct pk_sample_profile){
        .functions = profile->functions, .nthreads = profile->nthreads, .arena = profile->arena};
}

void pk_sample_free(struct pk_sample_profile *profile)
{
    if (!profile)
        return;
    pk_sample_reset(profile);
    pk_arena_free(&profile->arena);
    free(profile);
}

unsigned pk_threads_for_trees(const struct pk_arena *arena, unsigned wanted)
{
    enum { NBYTES_WORTH_A_THREAD = 256 << 10 };
    return pk_threads_for_parts(wanted, pk_arena_nbytes(arena) / NBYTES_WORTH_A_THREAD);
}

bool pk_sample_prepare_threads(struct pk_sample_profile *profile, unsigned nthreads)
{
    if (nthreads == 1 || profile->thread_arenas)
        return true;
    struct pk_thread_arenas *arenas = calloc(1, sizeof *arenas);
    if (!arenas)
        return false;
    arenas->lender.arena = &profile->arena;
    for (size_t i = 0; i < PK_MAX_THREADS; i++)
        arenas->threads[i].arena.lender =
            profile->arena.lender ? profile->arena.lender : &arenas->lender;
    profile->thread_arenas = arenas;
    return true;
}

struct pk_arena *pk_thread_arena(struct pk_sample_profile *profile, unsigned thread)
{
    return profile->thread_arenas ? &profile->thread_arenas->threads[thread].arena
                                  : &profile->arena;
}

/* Stands for a symbol of which only the MD5 is known, since a map cannot hold NULL. */
static const struct pk_name unknown_name;

static bool add_symbol(struct pk_sample_profile *profile, uint64_t md5, const struct pk_name *name)
{
    if (!pk_map_add(&profile->symbols, md5, name))
        return false;
    struct pk_map_slot *slot = pk_map_slot(&profile->symbols, md5);
    if (slot->value == &unknown_name)
        slot->value = name;
    return true;
}

bool pk_sample_add_symbol(struct pk_sample_profile *profile, const struct pk_name *name)
{
    return name && add_symbol(profile, name->md5, name);
}

bool pk_sample_add_symbol_md5(struct pk_sample_profile *profile, uint64_t md5)
{
    return add_symbol(profile, md5, &unknown_name);
}

bool pk_sample_sorted_symbols(const struct pk_sample_profile *profile, pk_name_list *symbols)
{
    for (size_t i = 0; i < profile->symbols.nslots; i++) {
        struct pk_name *name = (struct pk_name *)profile->symbols.slots[i].value;
        if (name && name != &unknown_name && !PK_VEC_PUSH(symbols, name))
            return false;
    }
    return pk_sort_names_on(pk_sample_threads(profile), symbols->items, symbols->count);
}

bool pk_sample_add_provenance(struct pk_sample_profile *profile, struct pk_provenance added)
{
    struct pk_provenance *known =
        (struct pk_provenance *)pk_map_get(&profile->provenance, added.function);
    if (!known) {
        known = pk_arena_copy(&profile->arena, &added, 1, sizeof added);
        return known && pk_map_add(&profile->provenance, added.function, known);
    }
    if (!known->source_file)
        known->source_file = added.source_file;
    if (!known->timestamp || (added.timestamp && added.timestamp < known->timestamp))
        known->timestamp = added.timestamp;
    return true;
}

bool pk_sample_report(const struct pk_sample_profile *profile, const struct pk_node *context,
                      struct pk_tally *tally, const char *during,
                      const struct pk_listener *listener)
{
    if (!listener || !(tally->saturated || tally->checksums_differ))
        return !tally->out_of_memory;
    struct pk_sink text = PK_MEMORY_SINK;
    const char *name = pk_context_string(&text, profile->functions, context);
    bool ok = name && !tally->out_of_memory;
    if (ok && tally->saturated)
        pk_note_about(listener, PK_NOTE_REMARK, PK_CODE_OVERFLOW, during,
                      "%s: " PK_SAY_SAMPLE_OVERFLOW ": a sum is held at the largest count", name);
    if (ok && tally->checksums_differ)
        pk_note_about(listener, PK_NOTE_REMARK, PK_NO_CODE, during,
                      "%s: " PK_SAY_CHECKSUMS_DIFFER
                      ": it or an inlinee has another checksum than the "
                      "samples that came first, so that part is left out",
                      name);
    tally->saturated = tally->checksums_differ = false;
    pk_sink_free(&text);
    return ok;
}

bool pk_sample_add_traits(struct pk_sample_profile *profile, const struct pk_sample_profile *source)
{
    if (!profile->storage.encoding)
        profile->storage = source->storage;
    if (!profile->nthreads)
        profile->nthreads = source->nthreads;
    profile->kind.has_contexts |= source->kind.has_contexts;
    profile->kind.is_probe_based |= source->kind.is_probe_based;
    profile->kind.is_preinlined |= source->kind.is_preinlined;
    profile->kind.is_flow_sensitive |= source->kind.is_flow_sensitive;
    /* Keys in the order of one table's slots would crowd into few slots of a smaller one. */
    if (source->symbols.count && !pk_map_reserve(&profile->symbols, source->symbols.count))
        return false;
    for (size_t i = 0; i < source->symbols.nslots; i++) {
        struct pk_map_slot symbol = source->symbols.slots[i];
        if (symbol.value && !add_symbol(profile, symbol.key, symbol.value))
            return false;
    }
    for (size_t i = 0; i < source->provenance.nslots; i++) {
        const struct pk_provenance *provenance = source->provenance.slots[i].value;
        if (provenance && !pk_sample_add_provenance(profile, *provenance))
            return false;
    }
    return true;
}

bool pk_sample_adopt_names(struct pk_sample_profile *profile, const struct pk_map *functions,
                           struct pk_namer *namer)
{
    for (size_t i = 0; i < functions->nslots; i++) {
        const struct pk_name *name = functions->slots[i].value;
        if (name && pk_functions_enter(profile->functions, pk_intern(namer, pk_name_text(name))) ==
                        PK_THE_LINE_ITSELF)
            return false;
    }
    for (size_t i = 0; i < profile->symbols.nslots; i++) {
        struct pk_map_slot *slot = &profile->symbols.slots[i];
        if (slot->value && slot->value != &unknown_name &&
            !(slot->value = pk_intern(namer, pk_name_text(slot->value))))
            return false;
    }
    for (size_t i = 0; i < profile->provenance.nslots; i++) {
        struct pk_provenance *known = (struct pk_provenance *)profile->provenance.slots[i].value;
        if (known && known->source_file &&
            !(known->source_file = pk_intern(namer, pk_name_text(known->source_file))))
            return false;
    }
    return true;
}

void pk_gather_blocks(struct pk_blocks *blocks, const struct pk_samples *samples,
                      uint64_t hot_count)
{
    for (size_t i = 0; i < samples->body.count; i++) {
        const struct pk_count *item = &samples->body.items[i];
        if (item->function != PK_THE_LINE_ITSELF)
            continue;
        blocks->sum = pk_saturating_sum(blocks->sum, item->count);
        blocks->max_count = PK_MAX(blocks->max_count, item->count);
        blocks->nhot += item->count >= hot_count;
    }
    for (size_t i = 0; i < samples->inlinees.count; i++)
        pk_gather_blocks(blocks, &pk_walk_to(&samples->inlinees, i)->samples, hot_count);
}

uint64_t pk_samples_max_count(const struct pk_samples *samples)
{
    struct pk_blocks blocks = {0};
    pk_gather_blocks(&blocks, samples, 0);
    return blocks.max_count;
}

uint64_t pk_sum_of_blocks(const struct pk_node *top)
{
    struct pk_blocks blocks = {0};
    pk_gather_blocks(&blocks, &top->samples, 0);
    uint64_t sum = blocks.sum;
    for (size_t i = 0; i < top->callees.count; i++)
        sum = pk_saturating_sum(sum, pk_sum_of_blocks(pk_walk_to(&top->callees, i)));
    return sum;
}
