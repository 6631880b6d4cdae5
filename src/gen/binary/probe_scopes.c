/* probe_scopes.c - placing the probes of the profiled functions at their instructions. */
#include "gen/binary/scopes.h"
#include "os/pages.h"

enum { OWNERS_PER_TASK = 4096 };

static bool list_wanted(const struct pk_binary *binary, struct pk_map *wanted)
{
    bool ok = true;
    for (size_t i = 0; ok && i < binary->functions.count; i++)
        if (binary->functions.items[i]->is_profiled)
            ok = pk_map_add(wanted, binary->functions.items[i]->name->md5, binary);
    for (size_t i = 0; ok && i < binary->aliases.count; i++)
        if (binary->aliases.items[i].function->is_profiled)
            ok = pk_map_add(wanted, binary->aliases.items[i].guid, binary);
    return ok;
}

static struct pk_error *make_scopes(void *context, unsigned thread, struct pk_range owners)
{
    (void)thread;
    struct pk_scopes *scopes = context;
    const struct pk_binary *binary = scopes->binary;
    struct pk_namer *namer = pk_borrow_namer(binary->names);
    if (!namer)
        return pk_error_nomem();
    struct pk_map names = {0}; /* by GUID */
    bool ok = true;
    for (size_t i = owners.start; ok && i < owners.end; i++) {
        const struct pk_probe_owner *owner = &scopes->probes.owners.items[i];
        struct pk_name *name = (struct pk_name *)pk_map_get(&names, owner->function->guid);
        if (!name) {
            name = pk_intern(namer, owner->function->name);
            ok = pk_functions_enter(binary->names, name) &&
                 pk_map_add(&names, owner->function->guid, name);
        }
        if (ok)
            scopes->probe_scopes[i] = (struct pk_scope){
                .caller = owner->call_id ? &scopes->probe_scopes[owner->caller] : NULL,
                .function = name->md5,
                .call = pk_location(owner->call_id, 0),
                .checksum = owner->function->checksum,
                .owner = owner,
                .is_inlined = owner->caller != i};
    }
    pk_map_free(&names);
    pk_return_namer(binary->names, namer);
    return ok ? NULL : pk_error_nomem();
}

/*
 * A counting sort by instruction, which keeps the order of each one's probes. Counts start two
 * places on, so after the running sum firsts[i + 1] is where the probes of i begin. Placing them
 * moves it to where those of i + 1 begin, as it should be.
 */
static bool place_probes(struct pk_scopes *scopes)
{
    const struct pk_code *code = &scopes->binary->code;
    const struct pk_probe *probes = scopes->probes.probes.items;
    size_t count = scopes->probes.probes.count;
    uint32_t *firsts = scopes->first_probes = calloc(code->count + (size_t)2, sizeof *firsts);
    if (!firsts || !PK_VEC_RESERVE(&scopes->placed, count + 1))
        return false;
    for (size_t i = 0; i < count; i++)
        firsts[pk_instruction_at(code, probes[i].address) + 2]++;
    firsts[PK_OUTSIDE + 2] = 0;
    for (size_t i = 2; i < code->count + (size_t)2; i++)
        firsts[i] += firsts[i - 1];
    for (const struct pk_probe *probe = probes; probe != probes + count; probe++) {
        uint32_t instruction = pk_instruction_at(code, probe->address);
        if (instruction == PK_OUTSIDE)
            continue;
        scopes->placed.items[firsts[instruction + 1]++] =
            (struct pk_placed_probe){&scopes->probe_scopes[probe->owner], instruction, probe->id,
                                     probe->discriminator, probe->is_call};
        scopes->placed.count++;
    }
    return true;
}

/* Where DWARF and a symbol disagree, the compiler will look for the name that the probes have. */
static bool settle_name(struct pk_scopes *scopes, struct pk_binary_function *function)
{
    const struct pk_binary *binary = scopes->binary;
    for (const struct pk_code_range *range = function->ranges; range; range = range->next) {
        struct pk_span span = pk_span_of(&binary->code, range->start, range->end);
        if (!range->is_entry || scopes->first_probes[span.first] == scopes->first_probes[span.end])
            continue;
        const struct pk_probe_owner *owners = scopes->probes.owners.items;
        const struct pk_probe_owner *owner =
            scopes->placed.items[scopes->first_probes[span.first]].scope->owner;
        while (owner != &owners[owner->caller])
            owner = &owners[owner->caller];
        struct pk_namer *namer = pk_borrow_namer(binary->names);
        if (!namer)
            return false;
        function->probe_name = pk_intern(namer, owner->function->name);
        pk_return_namer(binary->names, namer);
        if (!function->probe_name)
            return false;
    }
    return true;
}

struct pk_error *pk_read_probes(struct pk_scopes *scopes)
{
    const struct pk_binary *binary = scopes->binary;
    struct pk_map wanted = {0};
    struct pk_error *err = list_wanted(binary, &wanted)
                               ? pk_probes_read(&scopes->probes, binary->probes_object,
                                                binary->symbols_object, &wanted)
                               : pk_error_nomem();
    pk_map_free(&wanted);
    if (err)
        return err;
    size_t nowners = scopes->probes.owners.count;
    scopes->probe_scopes = pk_pages_alloc(nowners * sizeof *scopes->probe_scopes);
    bool ok =
        scopes->probe_scopes &&
        !pk_for_ranges(binary->options.nthreads, nowners, OWNERS_PER_TASK, make_scopes, scopes) &&
        place_probes(scopes);
    for (size_t i = 0; ok && i < binary->functions.count; i++) {
        struct pk_binary_function *function = binary->functions.items[i];
        if (function->is_profiled && function->origin == PK_FROM_BOTH)
            ok = settle_name(scopes, function);
    }
    return ok ? NULL : pk_error_nomem();
}
