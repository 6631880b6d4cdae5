#include "api/handle.h"

#include "sample/merge/addition.h"

struct pk_profile *pk_handle_new(void)
{
    struct pk_handle *handle = calloc(1, sizeof *handle);
    if (!handle)
        return NULL;
    handle->owner = handle;
    handle->nusers = 1;
    return &handle->profile;
}

static void destroy(struct pk_handle *handle)
{
    pk_profile_unload(&handle->profile);
    free(handle);
}

void pk_profile_free(struct pk_profile *profile)
{
    if (!profile)
        return;
    struct pk_handle *handle = pk_handle_of(profile);
    struct pk_handle *owner = handle->owner;
    if (handle != owner)
        destroy(handle);
    if (atomic_fetch_sub(&owner->nusers, 1) == 1)
        destroy(owner);
}

struct pk_error *pk_handle_deliver(struct pk_error *err, struct pk_profile *made,
                                   struct pk_profile **result)
{
    if (err)
        pk_profile_free(made);
    *result = err ? NULL : made;
    return err;
}

struct pk_error *pk_handle_copy(const struct pk_profile *source, const struct pk_target *target,
                                const struct pk_listener *listener, struct pk_profile **copy)
{
    struct pk_profile *made = *copy = pk_handle_new();
    if (!made)
        return pk_error_nomem();
    struct pk_handle *handle = pk_handle_of(made);
    handle->is_blank = pk_handle_of(source)->is_blank;
    handle->owner = pk_handle_of(source)->owner;
    handle->owner->nusers++;
    if (source->samples) {
        made->samples = pk_sample_new(source->samples->functions);
        return made->samples && pk_sample_copy(made->samples, source->samples, NULL)
                   ? NULL
                   : pk_error_nomem();
    }
    made->heap = source->heap;
    made->stacks = source->stacks;
    struct pk_error *err = pk_instr_merge_copy(source->merge, target, listener, &made->merge);
    if (!err)
        made->instr = pk_instr_merge_profile(made->merge);
    return err;
}

const char *pk_handle_name(const struct pk_profile *profile, uint64_t md5)
{
    const struct pk_name *name = pk_profile_name(&pk_handle_of(profile)->owner->profile, md5);
    return name ? name->text : NULL;
}

static struct pk_error *make_no_samples(struct pk_profile **profile)
{
    struct pk_profile *made = *profile = pk_handle_new();
    return made && pk_functions_init(&made->functions) &&
                   (made->samples = pk_sample_new(&made->functions))
               ? NULL
               : pk_error_nomem();
}

struct pk_error *pk_handle_pair(const struct pk_profile *const sources[2],
                                const struct pk_listener *listener, struct pk_profile *copies[2],
                                struct pk_pair *pair)
{
    bool has_samples = sources[0]->samples || sources[1]->samples;
    *pair = (struct pk_pair){{"the first profile", "the second profile"},
                             has_samples ? PK_KIND_SAMPLE : PK_KIND_INSTR};
    for (size_t side = 0; side < 2; side++) {
        const struct pk_profile *source = sources[side];
        struct pk_error *err;
        if (source->samples || !has_samples)
            err = pk_handle_copy(source, NULL, listener, &copies[side]);
        else if (pk_handle_of(source)->is_blank)
            err = make_no_samples(&copies[side]);
        else
            err = pk_errorf(PK_ERR_CONFLICT, "%s has counters, but %s has samples",
                            pair->paths[side], pair->paths[!side]);
        if (err)
            return err;
        pair->instr[side] = copies[side]->instr;
        pair->samples[side] = copies[side]->samples;
    }
    return NULL;
}
