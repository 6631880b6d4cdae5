#include "memprof/profile.h"

void pk_heap_function_free(struct pk_heap_function *function)
{
    for (size_t i = 0; function->has_callees && i < function->call_sites.count; i++)
        free(function->call_sites.items[i]->callees.items);
    free(function->allocations.items);
    free(function->call_sites.items);
}

void pk_heap_free(struct pk_heap_profile *profile)
{
    for (size_t i = 0; i < profile->functions.count; i++)
        pk_heap_function_free(profile->functions.items[i]);
    free(profile->functions.items);
    free(profile->segments.items);
    pk_map_free(&profile->functions_by_id);
    pk_data_accesses_free(&profile->data);
    pk_arena_free(&profile->arena);
    pk_arena_free(&profile->allocation_arena);
    *profile = (struct pk_heap_profile){0};
}

size_t pk_count_heap_entries(const struct pk_heap_profile *profile)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->functions.count; i++)
        count += pk_count_entries_of(profile->functions.items[i]);
    return count;
}

struct pk_heap_function *pk_heap_function(struct pk_heap_profile *profile, uint64_t id)
{
    struct pk_heap_function *function =
        (struct pk_heap_function *)pk_map_get(&profile->functions_by_id, id);
    if (function)
        return function;
    struct pk_heap_function fresh = {.id = id};
    function = pk_arena_copy(&profile->arena, &fresh, 1, sizeof fresh);
    bool ok = function && PK_VEC_PUSH(&profile->functions, function) &&
              pk_map_add(&profile->functions_by_id, id, function);
    return ok ? function : NULL;
}

struct pk_heap_call_site *pk_add_heap_call_site(struct pk_arena *arena,
                                                struct pk_heap_function *function,
                                                const struct pk_heap_stack *stack)
{
    struct pk_heap_call_site *site =
        pk_arena_copy(arena, &(struct pk_heap_call_site){stack}, 1, sizeof *site);
    return site && PK_VEC_PUSH(&function->call_sites, site) ? site : NULL;
}

bool pk_add_callee(struct pk_heap_function *function, struct pk_heap_call_site *site, uint64_t id)
{
    function->has_callees = true;
    return PK_VEC_PUSH(&site->callees, id);
}

bool pk_move_allocations(struct pk_heap_function *function, struct pk_heap_function *from)
{
    if (function->allocations.items)
        return PK_VEC_APPEND(&function->allocations, from->allocations.items,
                             from->allocations.count);
    function->allocations = from->allocations;
    memset(&from->allocations, 0, sizeof from->allocations);
    return true;
}

bool pk_move_entries(struct pk_heap_function *function, struct pk_heap_function *from)
{
    if (!function->call_sites.items) {
        function->call_sites = from->call_sites;
        memset(&from->call_sites, 0, sizeof from->call_sites);
    } else if (!PK_VEC_APPEND(&function->call_sites, from->call_sites.items,
                              from->call_sites.count)) {
        return false;
    }
    from->call_sites.count = 0;
    function->has_callees |= from->has_callees;
    return pk_move_allocations(function, from);
}

struct pk_allocation *pk_new_allocation(struct pk_arena *arena, const struct pk_heap_stack *stack,
                                        uint32_t schema, const struct pk_heap_values *values,
                                        uint32_t nbuckets)
{
    size_t nwords = (size_t)__builtin_popcount(schema) + nbuckets;
    struct pk_allocation *allocation =
        pk_arena_alloc(arena, sizeof *allocation + nwords * sizeof(uint64_t));
    if (!allocation)
        return NULL;
    *allocation = (struct pk_allocation){.stack = stack, .schema = schema, .nbuckets = nbuckets};
    uint64_t *next = allocation->values;
    while (schema)
        *next++ = values->of[pk_take_field(&schema)];
    memset(next, 0, nbuckets * sizeof *next);
    return allocation;
}

/* To LLVM, YAML that leaves out a count or a density says that it is 0. */
void pk_note_schema(struct pk_heap_profile *profile, uint32_t schema)
{
    uint32_t measured = schema == PK_SCHEMA_OF_15 ? schema : schema | PK_HOT_COLD_SCHEMA;
    profile->evidence.missing_fields |= PK_FULL_SCHEMA & ~measured;
}

struct pk_heap_values pk_values_of(const struct pk_allocation *allocation)
{
    struct pk_heap_values values = {{0}};
    const uint64_t *next = allocation->values;
    for (uint32_t schema = allocation->schema; schema;)
        values.of[pk_take_field(&schema)] = *next++;
    return values;
}
