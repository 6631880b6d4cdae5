#include "memprof/merge/merge.h"

void pk_heap_merge_init(struct pk_heap_merge *merge, const struct pk_heap_options *options,
                        struct pk_heap_profile *total)
{
    *merge = (struct pk_heap_merge){.total = total, .invents_hotness = options->invents_hotness};
    total->evidence = (struct pk_heap_evidence){.common_schema = PK_FULL_SCHEMA,
                                                .measured_fields = PK_FULL_SCHEMA,
                                                .wanted_schema = pk_wanted_heap_fields(options)};
    pk_rand_seed(&merge->random, options->seed);
}

void pk_heap_merge_free(struct pk_heap_merge *merge)
{
    pk_map_free(&merge->call_sites);
    pk_map_free(&merge->callees);
}

static struct pk_allocation *with_random_hotness(struct pk_heap_merge *merge,
                                                 const struct pk_allocation *from)
{
    bool is_cold = pk_rand_draw(&merge->random) % 2;
    struct pk_heap_values values = pk_values_of(from);
    values.of[PK_HEAP_LIFETIME_DENSITY] = is_cold ? 0 : UINT64_MAX;
    values.of[PK_HEAP_TOTAL_LIFETIME] = is_cold ? UINT64_MAX : 0;
    return pk_new_allocation(merge->total, from->stack, from->schema | PK_HOT_COLD_SCHEMA, &values,
                             0);
}

/* To LLVM, YAML that leaves out a count or a density says that it is 0. */
static uint32_t measured_fields_of(const struct pk_allocation *allocation)
{
    uint32_t schema = allocation->schema;
    return schema == PK_SCHEMA_OF_15 ? schema : schema | PK_HOT_COLD_SCHEMA;
}

static bool add_allocations(struct pk_heap_merge *merge, struct pk_heap_function *to,
                            const struct pk_heap_function *from)
{
    for (size_t i = 0; i < from->allocations.count; i++) {
        const struct pk_allocation *allocation = from->allocations.items[i];
        size_t nbytes =
            sizeof *allocation + (size_t)__builtin_popcount(allocation->schema) * sizeof(uint64_t);
        struct pk_allocation *made =
            merge->invents_hotness ? with_random_hotness(merge, allocation)
                                   : pk_arena_copy(&merge->total->arena, allocation, 1, nbytes);
        if (!made || !PK_VEC_PUSH(&to->allocations, made))
            return false;
        merge->total->evidence.measured_fields &= measured_fields_of(made);
    }
    return true;
}

static bool add_callees(struct pk_heap_merge *merge, struct pk_heap_call_site *to,
                        const struct pk_heap_call_site *from)
{
    for (size_t i = 0; i < from->callees.count; i++) {
        const uint64_t identity[] = {(uintptr_t)to, from->callees.items[i]};
        uint64_t key = pk_hash_bytes(identity, sizeof identity);
        if (pk_map_get(&merge->callees, key))
            continue;
        if (!pk_map_add(&merge->callees, key, to) ||
            !PK_VEC_PUSH(&to->callees, from->callees.items[i]))
            return false;
    }
    return true;
}

/* The first input to have a function keeps its repeats, as in LLVM. Later ones add what is new. */
static bool add_call_sites(struct pk_heap_merge *merge, struct pk_heap_function *to,
                           const struct pk_heap_function *from)
{
    bool is_first = !to->call_sites.count;
    for (size_t i = 0; i < from->call_sites.count; i++) {
        const struct pk_heap_stack *stack = from->call_sites.items[i]->stack;
        uint64_t key = (uint64_t)to->number << 32 | stack->number;
        struct pk_heap_call_site *site =
            is_first ? NULL : (struct pk_heap_call_site *)pk_map_get(&merge->call_sites, key);
        if (!site)
            site = pk_add_heap_call_site(merge->total, to, stack);
        if (!site || !pk_map_add(&merge->call_sites, key, site) ||
            !add_callees(merge, site, from->call_sites.items[i]))
            return false;
    }
    return true;
}

static void add_evidence(struct pk_heap_evidence *sum, const struct pk_heap_profile *profile)
{
    const struct pk_heap_evidence *own = &profile->evidence;
    bool is_indexed = profile->encoding == PK_HEAP_INDEXED;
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

bool pk_heap_merge_add(struct pk_heap_merge *merge, const struct pk_heap_profile *profile,
                       const struct pk_input *input, const struct pk_listener *listener)
{
    add_evidence(&merge->total->evidence, profile);
    warn_of_weight(merge, input, listener);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct pk_heap_function *from = profile->functions.items[i];
        struct pk_heap_function *to = pk_heap_function(merge->total, from->id);
        if (!to || !add_allocations(merge, to, from) || !add_call_sites(merge, to, from))
            return false;
    }
    merge->total->evidence.has_callees = merge->callees.count > 0;
    return pk_data_accesses_add(&merge->total->data, &profile->data, NULL);
}
