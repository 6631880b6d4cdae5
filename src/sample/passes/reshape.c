#include "sample/passes/reshape.h"

static struct pk_error *treat_cold_contexts(struct pk_sample_profile *profile,
                                            const struct pk_reshaping *how,
                                            const struct pk_listener *listener)
{
    struct pk_cold_policy cold = how->cold;
    if (!profile->kind.has_contexts || !(cold.merges || cold.trims))
        return NULL;
    if (cold.merges && !cold.nframes)
        return pk_error_of(PK_ERR_USAGE, PK_CODE_NO_COLD_FRAMES,
                           "a merged cold context needs its own function's frame");
    struct pk_error *err = pk_cold_threshold(profile, how->summary, &cold.threshold);
    if (err)
        return err;
    return pk_merge_and_trim_cold(profile, cold, listener) ? NULL : pk_error_nomem();
}

struct pk_error *pk_reshape(struct pk_sample_profile *profile, const struct pk_reshaping *how,
                            const struct pk_listener *listener)
{
    struct pk_error *err = treat_cold_contexts(profile, how, listener);
    if (err)
        return err;
    bool ok = true;
    if (how->layout == PK_LAYOUT_NEST)
        ok = pk_nest(profile, how->copies_to_base, listener);
    else if (how->layout == PK_LAYOUT_FLAT)
        ok = pk_flatten(profile, listener);
    return ok && pk_sample_filter(profile, how->filter, listener) ? NULL : pk_error_nomem();
}
