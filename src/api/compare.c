/* compare.c - a diff that outlives its profiles. */
#include "analysis/compare/diff.h"
#include "api/call.h"

struct pk_comparison {
    double similarity;
    PK_VEC(struct pk_difference) differences;
    struct pk_arena names;
};

struct job {
    const struct pk_profile *sources[2];
    struct pk_compare_options options;
    struct pk_comparison *result;
};

static bool add_difference(const struct job *job, enum pk_difference_kind change,
                           const struct pk_changed_function *function)
{
    const char *name = pk_name_for_caller(job->sources[0], function->md5);
    name = name ? name : pk_name_for_caller(job->sources[1], function->md5);
    if (name && !(name = pk_arena_string(&job->result->names, name, strlen(name))))
        return false;
    const struct pk_difference difference = {change,
                                             name,
                                             function->md5,
                                             function->counts[0],
                                             function->counts[1],
                                             function->shares[0],
                                             function->shares[1]};
    return PK_VEC_PUSH(&job->result->differences, difference);
}

static bool keep(struct job *job, const struct pk_diff *diff)
{
    job->result = calloc(1, sizeof *job->result);
    if (!job->result)
        return false;
    job->result->similarity = PK_MIN(diff->similarity, 1); /* a sum of shares may round up */
    for (size_t change = 0; change < PK_NCHANGES; change++)
        for (size_t i = 0; i < diff->lists[change].count; i++)
            if (!add_difference(job, (enum pk_difference_kind)change,
                                &diff->lists[change].items[i]))
                return false;
    return true;
}

static struct pk_error *compare(void *context, const struct pk_listener *listener)
{
    struct job *job = context;
    struct pk_pair pair = PK_CALLERS_PAIR;
    struct pk_diff diff = {0};
    struct pk_error *err = pk_pair_copy(&pair, job->sources);
    const struct pk_outline_options options = {
        .context_sensitive = job->options.flags & PK_COMPARE_IR_CS, .nthreads = 1};
    if (!err)
        err = pk_diff(&pair, options, NULL, listener, &diff);
    if (!err && !keep(job, &diff))
        err = pk_error_nomem();
    pk_diff_free(&diff);
    pk_pair_free(&pair);
    return err;
}

struct pk_error *pk_profile_compare(const struct pk_profile *before, const struct pk_profile *after,
                                    const struct pk_compare_options *options,
                                    struct pk_comparison **comparison)
{
    struct job job = {{before, after}};
    struct pk_error *err = PK_CALL(compare, &job, options, PK_COMPARE_IR_CS);
    if (err)
        pk_comparison_free(job.result);
    *comparison = err ? NULL : job.result;
    return err;
}

double pk_comparison_similarity(const struct pk_comparison *comparison)
{
    return comparison->similarity;
}

const struct pk_difference *pk_comparison_difference(const struct pk_comparison *comparison,
                                                     size_t index)
{
    return index < comparison->differences.count ? &comparison->differences.items[index] : NULL;
}

void pk_comparison_free(struct pk_comparison *comparison)
{
    if (!comparison)
        return;
    free(comparison->differences.items);
    pk_arena_free(&comparison->names);
    free(comparison);
}
