/*
 * for_gcc.c - putting samples where GCC will look for them.
 *
 * GCC splits functions, and inlines only their start. It applies a profile before it splits, so the
 * start must be with the rest, in the base profile.
 *
 * GCC before 16 uses an inlinee's samples only if it has inlined the call again by then. It has not
 * for a function of another unit, nor for a large one whose symbol the profile lacks. Such an
 * inlinee is copied to a base profile. GCC gives one that has a bare C++ identifier for its name to
 * every function with that identifier, so there must be only one.
 */
#include "base/threads.h"
#include "gen/attribute/attribute.h"
#include "gen/attribute/body.h"
#include "object/dwarf/declarations.h"

struct identifiers {
    const struct pk_binary *binary;
    struct pk_map namesakes; /* by the hash of an identifier: how many functions have it */
    struct pk_arena arena;
};

static atomic_uint *namesakes_of(const struct identifiers *identifiers, const char *identifier)
{
    return (atomic_uint *)pk_map_get(&identifiers->namesakes,
                                     pk_hash_bytes(identifier, strlen(identifier)));
}

static const char *identifier_of(const struct identifiers *identifiers,
                                 const struct pk_scope *scope)
{
    return pk_functions_name(identifiers->binary->names, scope->function)->text;
}

static void count_declaration(void *context, const char *name)
{
    atomic_uint *count = namesakes_of(context, name);
    if (count)
        ++*count;
}

static struct pk_error *count_unit(void *context, unsigned thread, size_t index)
{
    (void)thread;
    const struct identifiers *identifiers = context;
    return pk_visit_declarations(identifiers->binary->dwarf.units.items[index], count_declaration,
                                 context);
}

/*
 * Counts the functions that have each identifier in doubt. The table is filled first, so that
 * threads change only its counts.
 */
static struct pk_error *count_namesakes(struct identifiers *identifiers,
                                        const struct pk_scopes *scopes)
{
    for (size_t i = 0; i < scopes->outlined.count; i++) {
        const struct pk_scope *scope = scopes->outlined.items[i];
        const char *identifier = identifier_of(identifiers, scope);
        if (scope->outlining != PK_OUTLINE_IF_UNIQUE || !scope->node->samples.total ||
            namesakes_of(identifiers, identifier))
            continue;
        atomic_uint *count = pk_arena_array(&identifiers->arena, 1, sizeof *count);
        if (!count || !pk_map_add(&identifiers->namesakes,
                                  pk_hash_bytes(identifier, strlen(identifier)), count))
            return pk_error_nomem();
        atomic_init(count, 0);
    }
    if (!identifiers->namesakes.count)
        return NULL;
    const struct pk_binary *binary = identifiers->binary;
    return pk_for_each(binary->options.nthreads, binary->dwarf.units.count, count_unit,
                       identifiers);
}

/* New base profiles wait under a root of their own, since an inlinee may lie in its own base. */
struct outlining {
    struct pk_node root;
    struct pk_tally tally;
    struct pk_functions *functions;
};

static void outline(struct outlining *o, uint64_t function, const struct pk_samples *inlinee,
                    uint64_t ncalls)
{
    struct pk_node *base = function ? pk_callee(&o->root, 0, function, o->tally.arena) : NULL;
    o->tally.out_of_memory |= !base;
    if (!base)
        return;
    pk_samples_add(&base->samples, inlinee, &o->tally);
    pk_tally_add(&o->tally, &base->samples.head, ncalls);
}

static bool finish_outlining(struct outlining *o, struct pk_sample_profile *profile)
{
    for (size_t i = 0; i < o->root.callees.count && !o->tally.out_of_memory; i++) {
        const struct pk_node *added = o->root.callees.items[i];
        struct pk_node *base = pk_base_profile(profile, added->function);
        if (!base)
            return false;
        pk_samples_give(&base->samples, &added->samples, &o->tally);
    }
    return !o->tally.out_of_memory;
}

/*
 * Outlines each inlinee that is only the start of a split function, which starts gives for its
 * node. Returns what that took from the total.
 */
static uint64_t move_starts(struct outlining *o, const struct pk_map *starts,
                            struct pk_samples *samples)
{
    uint64_t moved = 0;
    bool has_emptied = false;
    for (size_t i = 0; i < samples->inlinees.count; i++) {
        struct pk_node *inlinee = samples->inlinees.items[i];
        moved = pk_saturating_sum(moved, move_starts(o, starts, &inlinee->samples));
        const struct pk_binary_function *function = pk_map_get(starts, (uintptr_t)inlinee);
        if (!function)
            continue;
        struct pk_samples start = pk_samples_take(inlinee);
        has_emptied = true;
        moved = pk_saturating_sum(moved, start.total);
        uint64_t ncalls = pk_samples_entry_count(&start, false);
        pk_add_to_line(samples, inlinee->location, PK_THE_LINE_ITSELF, ncalls, &o->tally);
        if (start.total)
            outline(o, pk_functions_enter(o->functions, function->name), &start, ncalls);
    }
    if (has_emptied)
        pk_remove_emptied(&samples->inlinees);
    samples->total -= PK_MIN(moved, samples->total);
    return moved;
}

static bool rejoin_split_functions(const struct pk_scopes *scopes,
                                   struct pk_sample_profile *profile)
{
    struct outlining o = {.tally = pk_sample_tally(profile, 1), .functions = profile->functions};
    struct pk_map starts = {0};
    for (size_t i = 0; i < scopes->outlined.count; i++) {
        const struct pk_scope *scope = scopes->outlined.items[i];
        if (scope->split && !pk_map_add(&starts, (uintptr_t)scope->node, scope->split))
            o.tally.out_of_memory = true;
    }
    for (size_t i = 0; starts.count && i < profile->root.callees.count; i++)
        move_starts(&o, &starts, &profile->root.callees.items[i]->samples);
    pk_map_free(&starts);
    return finish_outlining(&o, profile);
}

/*
 * GCC scales a function that it inlines late by the call's share of its entry count. The first line
 * overstates that count if it opens a loop, but no call runs more often than all of its caller.
 */
static uint64_t count_calls(const struct pk_scope *scope)
{
    uint64_t first_line = pk_samples_entry_count(&scope->node->samples, false);
    if (!scope->caller)
        return first_line;
    uint64_t most = 0;
    const struct pk_counts *lines = &scope->caller->node->samples.body;
    for (size_t i = 0; i < lines->count && most < first_line; i++)
        most = PK_MAX(most, lines->items[i].count);
    if (most >= first_line)
        return first_line;
    uint64_t outer_calls = count_calls(scope->caller);
    return PK_MIN(first_line, PK_MAX(most, outer_calls));
}

static bool copy_inlinees(const struct identifiers *identifiers, const struct pk_scopes *scopes,
                          struct pk_sample_profile *profile)
{
    struct outlining o = {.tally = pk_sample_tally(profile, 1)};
    struct pk_map copied = {0};
    for (size_t i = 0; i < scopes->outlined.count; i++) {
        const struct pk_scope *scope = scopes->outlined.items[i];
        const struct pk_node *inlinee = scope->node;
        if (!scope->outlining || !inlinee->samples.total || pk_map_get(&copied, (uintptr_t)inlinee))
            continue;
        if (scope->outlining == PK_OUTLINE_IF_UNIQUE &&
            *namesakes_of(identifiers, identifier_of(identifiers, scope)) != 1)
            continue;
        o.tally.out_of_memory |= !pk_map_add(&copied, (uintptr_t)inlinee, inlinee);
        outline(&o, inlinee->function, &inlinee->samples, count_calls(scope));
    }
    pk_map_free(&copied);
    return finish_outlining(&o, profile);
}

static bool has_base(const struct pk_sample_profile *profile,
                     const struct pk_binary_function *function)
{
    return pk_find_child(&profile->root.callees, 0, function->name->md5);
}

/*
 * GCC 16 gives a function without a profile that of any function with its name, in whatever file.
 * So those that did not run get an empty profile of their own.
 */
static bool add_idle_namesakes(const struct pk_binary *binary, struct pk_sample_profile *profile)
{
    struct pk_map sampled = {0}; /* plain names */
    bool ok = true;
    for (size_t i = 0; ok && i < binary->functions.count; i++) {
        const struct pk_binary_function *function = binary->functions.items[i];
        if (function->plain_name && has_base(profile, function))
            ok = pk_map_add(&sampled, function->plain_name->md5, function);
    }
    for (size_t i = 0; ok && sampled.count && i < binary->functions.count; i++) {
        const struct pk_binary_function *function = binary->functions.items[i];
        const struct pk_name *name = function->plain_name ? function->plain_name : function->name;
        if (!function->ranges || !pk_map_get(&sampled, name->md5))
            continue;
        uint64_t idle = pk_functions_enter(profile->functions, function->name);
        struct pk_node *base = idle ? pk_base_profile(profile, idle) : NULL;
        ok = base;
        if (base)
            base->samples.exist = true;
    }
    pk_map_free(&sampled);
    return ok;
}

static bool add_source_files(const struct pk_binary *binary, struct pk_sample_profile *profile)
{
    for (size_t i = 0; i < binary->functions.count; i++) {
        const struct pk_binary_function *function = binary->functions.items[i];
        struct pk_provenance provenance = {.function = function->name->md5,
                                           .source_file = function->source_file};
        if (function->source_file && has_base(profile, function) &&
            !pk_sample_add_provenance(profile, provenance))
            return false;
    }
    return true;
}

struct pk_error *pk_complete_for_gcc(const struct pk_scopes *scopes,
                                     struct pk_sample_profile *profile)
{
    struct identifiers identifiers = {.binary = scopes->binary};
    struct pk_error *err = rejoin_split_functions(scopes, profile)
                               ? count_namesakes(&identifiers, scopes)
                               : pk_error_nomem();
    if (!err && !copy_inlinees(&identifiers, scopes, profile))
        err = pk_error_nomem();
    if (!err && !add_idle_namesakes(scopes->binary, profile))
        err = pk_error_nomem();
    if (!err && !add_source_files(scopes->binary, profile))
        err = pk_error_nomem();
    pk_map_free(&identifiers.namesakes);
    pk_arena_free(&identifiers.arena);
    return err;
}
