#include "profile/profile.h"
#include "object/format/open.h"

static bool add_name(struct pk_profile *profile, struct pk_namer *namer, struct pk_text text)
{
    const struct pk_name *name = namer ? pk_intern(namer, text) : NULL;
    return name && pk_map_add(&profile->other_names, name->md5, name);
}

static struct pk_error *load_instr(struct pk_profile *profile, const struct pk_inputs *inputs,
                                   const struct pk_instr_merge_options *options)
{
    struct pk_error *err = pk_instr_merge(inputs, options, &profile->merge);
    if (err)
        return err;
    profile->instr = pk_instr_merge_profile(profile->merge);
    if (options->heap && profile->instr->origin.flags & PK_FLAG_MEMPROF)
        profile->heap = pk_heap_merge_peek(pk_instr_merge_heap(profile->merge), &profile->stacks,
                                           options->listener);
    return pk_instr_index_names(profile->instr, &profile->other_names) &&
                   (!profile->heap ||
                    pk_name_frames(profile->stacks, pk_names_namer(profile->functions.names),
                                   &profile->other_names))
               ? NULL
               : pk_error_nomem();
}

struct pk_error *pk_profile_load(struct pk_profile *profile, struct pk_inputs *inputs,
                                 const struct pk_load_options *options)
{
    *profile = (struct pk_profile){.ninputs = inputs->list.count};
    if (!pk_functions_init(&profile->functions))
        return pk_error_nomem();
    struct pk_error *err = pk_inputs_hold_pipes(inputs);
    if (err || (err = pk_inputs_find_kind(inputs, options->kind)))
        return err;
    const struct pk_instr_merge_options *merging = &options->merging;
    if (inputs->kind != PK_KIND_SAMPLE)
        return load_instr(profile, inputs, merging);
    if (pk_inputs_are_empty(inputs))
        return (profile->samples = pk_sample_new(&profile->functions)) ? NULL : pk_error_nomem();
    const struct pk_sample_merge_options reading = {options->reading, merging->failure_mode,
                                                    merging->nthreads, merging->listener};
    return pk_sample_merge(inputs, &reading, &profile->functions, &profile->samples);
}

void pk_profile_unload(struct pk_profile *profile)
{
    pk_map_free(&profile->other_names);
    pk_instr_merge_free(profile->merge);
    pk_sample_free(profile->samples);
    pk_functions_free(&profile->functions);
}

struct pk_error *pk_profile_name_from(struct pk_profile *profile, const char *binary)
{
    struct pk_object object;
    struct pk_error *err = pk_object_open(&object, binary);
    if (!err)
        err = pk_object_read_symbols(&object);
    struct pk_namer *namer = pk_names_namer(profile->functions.names);
    for (size_t i = 0; !err && i < object.symbols.count; i++) {
        const struct pk_symbol *symbol = &object.symbols.items[i];
        if (symbol->kind == PK_SYMBOL_FUNCTION &&
            !add_name(profile, namer, pk_heap_function_name(pk_text_of(symbol->name))))
            err = pk_error_nomem();
    }
    pk_object_close(&object);
    return err;
}

bool pk_profile_name_like(struct pk_profile *profile, const struct pk_profile *other)
{
    struct pk_namer *namer = pk_names_namer(profile->functions.names);
    for (size_t i = 0; i < other->other_names.nslots; i++) {
        const struct pk_name *name = other->other_names.slots[i].value;
        if (name && !add_name(profile, namer, pk_name_text(name)))
            return false;
    }
    return true;
}

const struct pk_name *pk_profile_name(struct pk_profile *profile, uint64_t md5)
{
    const struct pk_name *name =
        profile->samples ? pk_functions_name(&profile->functions, md5) : NULL;
    return name ? name : pk_map_get(&profile->other_names, md5);
}
