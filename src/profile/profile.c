#include "profile/profile.h"
#include "object/format/open.h"
#include "sample/merge/addition.h"

struct pk_profile *pk_profile_new(const struct pk_profile *like)
{
    struct pk_profile *profile = calloc(1, sizeof *profile);
    if (profile)
        profile->shared = like ? like->shared : calloc(1, sizeof *profile->shared);
    if (!profile || !profile->shared) {
        free(profile);
        return NULL;
    }
    profile->shared->nusers++;
    if (!like)
        pk_heap_stacks_init(&profile->shared->stacks);
    if (like || pk_functions_init(&profile->shared->functions))
        return profile;
    pk_profile_free(profile);
    return NULL;
}

void pk_profile_free(struct pk_profile *profile)
{
    if (!profile)
        return;
    struct pk_shared *shared = profile->shared;
    if (profile->instr)
        pk_instr_free(profile->instr);
    free(profile->instr);
    pk_sample_free(profile->samples);
    free(profile);
    if (atomic_fetch_sub(&shared->nusers, 1) > 1)
        return;
    pk_heap_free(&shared->heap);
    pk_heap_stacks_free(&shared->stacks);
    pk_map_free(&shared->other_names);
    pk_functions_free(&shared->functions);
    free(shared);
}

bool pk_profile_add_samples(struct pk_profile *profile)
{
    return (profile->samples = pk_sample_new(&profile->shared->functions)) != NULL;
}

struct pk_profile *pk_profile_copy(const struct pk_profile *source)
{
    struct pk_profile *copy = pk_profile_new(source);
    if (!copy)
        return NULL;
    copy->heap = source->heap;
    copy->stacks = source->stacks;
    copy->ninputs = source->ninputs;
    copy->nthreads = source->nthreads;
    copy->is_blank = source->is_blank;
    bool ok;
    if (source->samples) {
        ok = pk_profile_add_samples(copy) && pk_sample_copy(copy->samples, source->samples, NULL);
    } else {
        copy->instr = calloc(1, sizeof *copy->instr);
        ok = copy->instr && pk_instr_copy(copy->instr, source->instr, NULL);
    }
    if (ok)
        return copy;
    pk_profile_free(copy);
    return NULL;
}

static bool add_name(struct pk_profile *profile, struct pk_namer *namer, struct pk_text text)
{
    const struct pk_name *name = namer ? pk_intern(namer, text) : NULL;
    return name && pk_map_add(&profile->shared->other_names, name->md5, name);
}

static struct pk_error *name_from(struct pk_profile *profile, const char *binary)
{
    struct pk_object object;
    struct pk_error *err = pk_object_open(&object, binary);
    if (!err)
        err = pk_object_read_symbols(&object);
    struct pk_namer *namer = pk_names_namer(profile->shared->functions.names);
    for (size_t i = 0; !err && i < object.symbols.count; i++) {
        const struct pk_symbol *symbol = &object.symbols.items[i];
        if (symbol->kind == PK_SYMBOL_FUNCTION &&
            !add_name(profile, namer, pk_heap_function_name(pk_text_of(symbol->name))))
            err = pk_error_nomem();
    }
    pk_object_close(&object);
    return err;
}

struct pk_error *pk_profile_index_names(struct pk_profile *profile, const char *const *binaries,
                                        size_t nbinaries)
{
    struct pk_shared *shared = profile->shared;
    if ((profile->instr && !pk_instr_index_names(profile->instr, &shared->other_names)) ||
        (profile->heap && !pk_name_frames(profile->stacks, pk_names_namer(shared->functions.names),
                                          &shared->other_names)))
        return pk_error_nomem();
    struct pk_error *err = NULL;
    for (size_t i = 0; !err && i < nbinaries; i++)
        err = name_from(profile, binaries[i]);
    return err;
}

bool pk_profile_name_like(struct pk_profile *profile, const struct pk_profile *other)
{
    struct pk_namer *namer = pk_names_namer(profile->shared->functions.names);
    for (size_t i = 0; i < other->shared->other_names.nslots; i++) {
        const struct pk_name *name = other->shared->other_names.slots[i].value;
        if (name && !add_name(profile, namer, pk_name_text(name)))
            return false;
    }
    return true;
}

const struct pk_name *pk_profile_name(const struct pk_profile *profile, uint64_t md5)
{
    const struct pk_name *name =
        profile->samples ? pk_functions_name(&profile->shared->functions, md5) : NULL;
    return name ? name : pk_map_get(&profile->shared->other_names, md5);
}
