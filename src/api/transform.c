/* transform.c - new profiles from old ones. */
#include "analysis/compare/subtract.h"
#include "api/call.h"
#include "api/handle.h"
#include "instr/meaning.h"
#include "sample/passes/reshape.h"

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

static struct pk_error *reshape(struct pk_sample_profile *samples,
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
    return pk_reshape(samples, &how, listener);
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
    err = pk_handle_copy(job->source, NULL, listener, &job->result);
    if (!err && ratio.numerator != ratio.denominator)
        scale(job->result, ratio, listener);
    if (!err && job->result->samples) {
        err = reshape(job->result->samples, options, &filter, listener);
    } else if (!err) {
        err = pk_instr_filter(job->result->instr, &filter, listener) ? NULL : pk_error_nomem();
        if (options->flags & PK_TRANSFORM_SPARSE)
            pk_instr_drop_unexecuted(job->result->instr);
    }
    pk_filter_free(&filter);
    return err;
}

struct pk_error *pk_profile_transform(const struct pk_profile *profile,
                                      const struct pk_transform_options *options,
                                      struct pk_profile **result)
{
    struct transformation job = {profile};
    struct pk_error *err = PK_CALL(transform, &job, options, PK_TRANSFORM_SPARSE);
    return pk_handle_deliver(err, job.result, result);
}

struct subtraction {
    const struct pk_profile *sources[2];
    struct pk_subtract_options options;
    struct pk_profile *copies[2];
};

static struct pk_error *subtract(void *context, const struct pk_listener *listener)
{
    struct subtraction *job = context;
    uint64_t flags = job->options.flags;
    const struct pk_subtraction how = {flags & PK_SUBTRACT_ONLY_NEW,
                                       flags & (PK_SUBTRACT_ONLY_NEW | PK_SUBTRACT_SPARSE),
                                       listener};
    struct pk_pair pair;
    struct pk_error *err = pk_handle_pair(job->sources, listener, job->copies, &pair);
    if (!err)
        err = pk_subtract(&pair, &how);
    if (!err && how.is_sparse && pair.instr[0])
        pk_instr_drop_unexecuted(pair.instr[0]);
    pk_profile_free(job->copies[1]);
    return err;
}

struct pk_error *pk_profile_subtract(const struct pk_profile *profile,
                                     const struct pk_profile *taken,
                                     const struct pk_subtract_options *options,
                                     struct pk_profile **result)
{
    struct subtraction job = {{profile, taken}};
    struct pk_error *err = PK_CALL(subtract, &job, options, PK_SUBTRACT_ONLY_NEW);
    return pk_handle_deliver(err, job.copies[0], result);
}
