#include "analysis/outline/outline.h"

#include "analysis/outline/naming.h"
#include "base/piles.h"
#include "os/threads.h"

struct pk_outline_function *pk_outline_enter(struct pk_outline *outline, uint64_t md5)
{
    struct pk_outline_function *function = pk_outline_find(outline, md5);
    if (function)
        return function;
    const struct pk_outline_function fresh = {md5, pk_profile_name(outline->profile, md5),
                                              .number = (uint32_t)outline->functions.count};
    function = pk_arena_copy(&outline->tree.arena, &fresh, 1, sizeof fresh);
    return function && PK_VEC_PUSH(&outline->functions, function) &&
                   pk_map_add(&outline->by_md5, md5, function)
               ? function
               : NULL;
}

static struct pk_nameable function_at(const void *context, size_t item)
{
    struct pk_outline_function *function =
        ((const struct pk_outline *)context)->functions.items[item];
    return (struct pk_nameable){.md5 = function->md5, .name = &function->name};
}

void pk_outline_find_names(const struct pk_outline *outline)
{
    pk_name_each(outline->profile, pk_outline_nthreads(outline), outline->functions.count,
                 function_at, outline);
}

struct pk_error *pk_outline_init(struct pk_outline *outline, struct pk_profile *profile,
                                 struct pk_outline_options options)
{
    options.of_heap |= profile->heap && !options.ignores_heap && !profile->instr->records.count;
    options.nthreads = pk_thread_count(options.nthreads);
    *outline = (struct pk_outline){profile, options,
                                   profile->samples  ? PK_KIND_SAMPLE
                                   : options.of_heap ? PK_KIND_HEAP
                                                     : PK_KIND_INSTR};
    if (options.of_heap && !profile->heap)
        return pk_error_of(PK_ERR_USAGE, PK_CODE_NO_HEAP, "the profile has no MemProf data");
    if (!pk_call_tree_start(&outline->tree) || !(profile->samples  ? pk_outline_samples
                                                 : options.of_heap ? pk_outline_heap
                                                                   : pk_outline_counters)(outline))
        return pk_error_nomem();
    if (options.context_sensitive && outline->kind == PK_KIND_INSTR &&
        profile->instr->records.count && !outline->reach.nfunctions)
        return pk_error_of(PK_ERR_USAGE, PK_CODE_NO_CS_RECORDS,
                           "the profile has no context-sensitive records");
    for (size_t i = 0; i < outline->functions.count; i++)
        outline->reach.nfunctions_run += outline->functions.items[i]->total > 0;
    return NULL;
}

void pk_outline_free(struct pk_outline *outline)
{
    free((void *)outline->functions.items);
    free(outline->occurrences);
    pk_node_list_free(&outline->samples);
    pk_map_free(&outline->by_md5);
    pk_call_tree_free(&outline->tree);
}

static uint64_t key_of(const struct pk_outline_function *function, enum pk_ranking ranking)
{
    switch (ranking) {
    case PK_BY_INCLUSIVE:
        return function->total;
    case PK_BY_ALLOCATIONS:
        return pk_self_cost(function).nallocations;
    case PK_BY_LIFETIME:
        return pk_mean_lifetime(pk_self_cost(function));
    default:
        return function->self;
    }
}

struct pk_keyed *pk_rank_functions(const struct pk_outline *outline, enum pk_ranking ranking)
{
    size_t count = outline->functions.count;
    struct pk_keyed *ranked = calloc(count + 1, sizeof *ranked);
    const enum pk_ranking passes[] = {ranking == PK_BY_SELF ? PK_BY_INCLUSIVE : PK_BY_SELF,
                                      ranking};
    for (size_t i = 0; ranked && i < count; i++)
        ranked[i].pointer = outline->functions.items[i];
    for (size_t pass = !outline->has_tree; ranked && pass < PK_COUNT_OF(passes); pass++) {
        for (size_t i = 0; i < count; i++)
            ranked[i].key = ~key_of(ranked[i].pointer, passes[pass]);
        if (!pk_sort_keyed_on(outline->options.nthreads, ranked, count)) {
            free(ranked);
            return NULL;
        }
    }
    return ranked;
}
