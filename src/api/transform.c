/* transform.c - new profiles from old ones. */
#include "analysis/compare/subtract.h"
#include "api/call.h"
#include "instr/meaning.h"
#include "profile/save.h"
#include "profile/select.h"
#include "profile/supplement.h"

struct transformation {
    const struct pk_profile *source;
    struct pk_transform_options options;
    struct pk_profile *result;
};

static void scale(struct pk_profile *profile, struct pk_ratio ratio,
                  const struct pk_listener *listener)
{
    struct pk_scaler scaler = {ratio, PK_ROUND_TO_NEAREST};
    if (profile->samples)
        pk_scale_tree(&profile->samples->root, &scaler);
    for (size_t i = 0; profile->instr && i < profile->instr->records.count; i++)
        pk_record_scale(&profile->instr->records.items[i], &scaler);
    if (scaler.saturated)
        pk_notef(listener, PK_NOTE_WARNING, "a count is held at the largest; lower the scale");
}

static struct pk_error *reshape(struct pk_profile *profile,
                                const struct pk_transform_options *options,
                                const struct pk_filter *filter, const struct pk_listener *listener)
{
    struct pk_summary_settings summary = PK_DEFAULT_SUMMARY_SETTINGS;
    if (options->cold_count) /* the largest number would mean that none is given */
        summary.cold_count = PK_MIN(options->cold_count, PK_COUNT_NOT_GIVEN - 1);
    struct pk_reshaping how = {
        .cold = {.merges = options->flags & PK_TRANSFORM_MERGE_COLD,
                 .trims = options->flags & PK_TRANSFORM_TRIM_COLD,
                 .nframes = (uint32_t)PK_MIN(PK_MAX(options->cold_nframes, 1), UINT32_MAX)},
        .summary = &summary,
        .filter = filter,
    };
    if (options->flags & PK_TRANSFORM_NEST)
        how.layout = PK_LAYOUT_NEST;
    if (options->flags & PK_TRANSFORM_FLATTEN)
        how.layout = PK_LAYOUT_FLAT;
    return pk_profile_select(profile, &how, options->flags & PK_TRANSFORM_SPARSE, listener);
}

static struct pk_error *transform(void *context, const struct pk_listener *listener)
{
    struct transformation *job = context;
    const struct pk_transform_options *options = &job->options;
    if (options->flags & PK_TRANSFORM_NEST && options->flags & PK_TRANSFORM_FLATTEN)
        return pk_errorf(PK_ERR_USAGE, "a profile can be nested or flattened, but not both");
    struct pk_ratio ratio = {1, 1};
    struct pk_filter filter;
    struct pk_error *err = options->scale != 0 ? pk_take_weight(options->scale, &ratio) : NULL;
    const struct pk_instr_profile *counters = job->source->instr;
    if (!err && !pk_ratio_is_whole(ratio) && counters && counters->records.count &&
        !(counters->origin.flags & PK_FLAG_IR))
        err = pk_errorf(PK_ERR_USAGE, "the scale is %g, but " PK_WHY_NO_FRACTIONS, options->scale);
    if (err || (err = pk_filter_init(&filter, options->keep, options->drop)))
        return err;
    job->result = pk_profile_copy(job->source);
    if (job->result && ratio.numerator != ratio.denominator)
        scale(job->result, ratio, listener);
    err = job->result ? reshape(job->result, options, &filter, listener) : pk_error_nomem();
    pk_filter_free(&filter);
    return err;
}

struct pk_error *pk_profile_transform(const struct pk_profile *profile,
                                      const struct pk_transform_options *options,
                                      struct pk_profile **result)
{
    struct transformation job = {profile};
    struct pk_error *err = PK_CALL(transform, &job, options, PK_TRANSFORM_SPARSE);
    return pk_deliver(err, job.result, result);
}

struct subtraction {
    const struct pk_profile *sources[2];
    struct pk_subtract_options options;
    struct pk_pair pair;
};

static struct pk_error *subtract(void *context, const struct pk_listener *listener)
{
    struct subtraction *job = context;
    uint64_t flags = job->options.flags;
    struct pk_arena arena = {0};
    const struct pk_subtraction how = {
        .only_new = flags & PK_SUBTRACT_ONLY_NEW,
        .is_sparse = flags & (PK_SUBTRACT_ONLY_NEW | PK_SUBTRACT_SPARSE),
        .listener = listener,
        .binaries = pk_take_paths(job->options.binaries, job->options.nbinaries, &arena),
        .nbinaries = job->options.nbinaries};
    struct pk_error *err = how.binaries ? pk_pair_copy(&job->pair, job->sources) : pk_error_nomem();
    if (!err)
        err = pk_subtract(&job->pair, &how);
    pk_arena_free(&arena);
    pk_profile_free(job->pair.sides[1]);
    return err;
}

struct pk_error *pk_profile_subtract(const struct pk_profile *profile,
                                     const struct pk_profile *taken,
                                     const struct pk_subtract_options *options,
                                     struct pk_profile **result)
{
    struct subtraction job = {{profile, taken}, .pair = PK_CALLERS_PAIR};
    struct pk_error *err = PK_CALL(subtract, &job, options, PK_SUBTRACT_ONLY_NEW);
    return pk_deliver(err, job.pair.sides[0], result);
}

struct supplementation {
    const struct pk_profile *counters, *samples;
    struct pk_supplement_options options;
    struct pk_profile *result;
};

static struct pk_error *supplement(void *context, const struct pk_listener *listener)
{
    struct supplementation *job = context;
    uint32_t release = job->options.llvm_release;
    if (job->counters->samples || !(job->samples->samples || job->samples->is_blank))
        return pk_errorf(PK_ERR_USAGE,
                         "the first profile must have counters, and the second samples");
    struct pk_error *err = pk_check_release(release);
    if (err)
        return err;
    struct pk_supplementing how = PK_DEFAULT_SUPPLEMENTING;
    how.pseudo_form = pk_pseudo_form_for(job->counters, (struct pk_target){.release = release});
    how.listener = listener;
    struct pk_profile *copy = pk_profile_copy(job->samples);
    bool ok = copy && (job->result = pk_profile_copy(job->counters)) &&
              (!copy->samples || pk_supplement(job->result->instr, copy->samples, &how));
    pk_profile_free(copy);
    return ok ? NULL : pk_error_nomem();
}

struct pk_error *pk_profile_supplement(const struct pk_profile *profile,
                                       const struct pk_profile *samples,
                                       const struct pk_supplement_options *options,
                                       struct pk_profile **result)
{
    struct supplementation job = {profile, samples};
    struct pk_error *err = PK_CALL(supplement, &job, options, 0);
    return pk_deliver(err, job.result, result);
}
