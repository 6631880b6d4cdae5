/* staleness.c - checking a profile against binaries, and carrying it to them. */
#include "analysis/stale/carry.h"
#include "api/call.h"
#include "sample/merge/addition.h"

struct pk_staleness {
    double fit;
    PK_VEC(struct pk_stale_function) functions;
    struct pk_arena names;
};

/* What both calls have. */
struct job {
    const struct pk_profile *source;
    struct pk_profile *copy;
    struct pk_outline outline;
    struct pk_fit fit;
    struct pk_arena paths;
    struct pk_staleness *result;
};

/* The binaries' names join the profile's table, so the copy needs one of its own. */
static struct pk_error *start(struct job *job, bool context_sensitive, unsigned nthreads)
{
    const struct pk_profile *source = job->source;
    struct pk_profile *copy = job->copy = pk_profile_new(NULL);
    struct pk_namer *namer = copy ? pk_names_namer(copy->shared->functions.names) : NULL;
    if (!namer)
        return pk_error_nomem();
    if (source->samples) {
        if (!pk_profile_add_samples(copy) || !pk_sample_copy(copy->samples, source->samples, namer))
            return pk_error_nomem();
        copy->samples->stored_summary = source->samples->stored_summary; /* see repeats.h */
    } else {
        copy->instr = calloc(1, sizeof *copy->instr);
        if (!copy->instr || !pk_instr_copy(copy->instr, source->instr, namer))
            return pk_error_nomem();
    }
    const struct pk_outline_options options = {
        .context_sensitive = context_sensitive, .ignores_heap = true, .nthreads = nthreads};
    return pk_outline_init(&job->outline, copy, options);
}

static bool keep_name(struct pk_staleness *result, const struct pk_name *name, const char **kept)
{
    *kept = name ? pk_arena_string(&result->names, name->text, name->length) : NULL;
    return !name || *kept;
}

static bool keep_fit(struct job *job)
{
    struct pk_staleness *result = job->result = calloc(1, sizeof *result);
    if (!result)
        return false;
    result->fit = pk_fit_share(&job->fit);
    for (size_t i = 0; i < job->fit.losses.count; i++) {
        const struct pk_lost_function *loss = &job->fit.losses.items[i];
        struct pk_stale_function function = {.cause = loss->cause,
                                             .md5 = loss->function->md5,
                                             .count = loss->count,
                                             .share = (double)loss->count / (double)job->fit.total};
        if (!keep_name(result, loss->function->name, &function.name) ||
            !keep_name(result, loss->new_name, &function.new_name) ||
            !PK_VEC_PUSH(&result->functions, function))
            return false;
    }
    return true;
}

/* Gives the result to the caller, if there is no error and the caller wants it. Returns err. */
static struct pk_error *finish(struct job *job, struct pk_error *err, struct pk_staleness **result)
{
    if (!err && result && !keep_fit(job))
        err = pk_error_nomem();
    if (err)
        pk_staleness_free(job->result);
    if (result)
        *result = err ? NULL : job->result;
    pk_fit_free(&job->fit);
    pk_outline_free(&job->outline);
    pk_profile_free(job->copy);
    pk_arena_free(&job->paths);
    return err;
}

static struct pk_error *take_binaries(struct job *job, const char *const **binaries, size_t count)
{
    if (!count)
        return pk_errorf(PK_ERR_USAGE, "no binary was given");
    return (*binaries = pk_take_paths(*binaries, count, &job->paths)) ? NULL : pk_error_nomem();
}

struct checking {
    struct job job;
    const char *const *binaries;
    size_t nbinaries;
    struct pk_staleness_options options;
};

static struct pk_error *check(void *context, const struct pk_listener *listener)
{
    (void)listener;
    struct checking *call = context;
    struct job *job = &call->job;
    struct pk_error *err = take_binaries(job, &call->binaries, call->nbinaries);
    unsigned nthreads = pk_take_nthreads(call->options.nthreads);
    if (err || (err = start(job, call->options.flags & PK_CHECK_IR_CS, nthreads)))
        return err;
    return pk_fit_binaries(&job->fit, &job->outline, call->binaries, call->nbinaries, nthreads);
}

struct pk_error *pk_profile_check(const struct pk_profile *profile, const char *const *binaries,
                                  size_t nbinaries, const struct pk_staleness_options *options,
                                  struct pk_staleness **staleness)
{
    struct checking call = {.job.source = profile, .binaries = binaries, .nbinaries = nbinaries};
    return finish(&call.job, PK_CALL(check, &call, options, PK_CHECK_IR_CS), staleness);
}

struct carrying {
    struct job job;
    struct pk_carrying how;
    struct pk_carry_options options;
    struct pk_profile *carried;
};

static struct pk_error *carry(void *context, const struct pk_listener *listener)
{
    struct carrying *call = context;
    struct job *job = &call->job;
    struct pk_carrying *how = &call->how;
    how->patch_path = pk_take_path(call->options.patch);
    how->nthreads = pk_take_nthreads(call->options.nthreads);
    how->listener = listener;
    struct pk_error *err = NULL;
    for (size_t side = 0; !err && side < PK_NSIDES; side++)
        err = take_binaries(job, &how->binaries[side], how->nbinaries[side]);
    if (err || (err = start(job, false, how->nthreads)))
        return err;
    return pk_carry(&job->outline, how, &call->carried, &job->fit);
}

struct pk_error *pk_profile_carry(const struct pk_profile *profile, const char *const *from,
                                  size_t nfrom, const char *const *to, size_t nto,
                                  const struct pk_carry_options *options,
                                  struct pk_profile **carried, struct pk_staleness **dropped)
{
    struct carrying call = {.job.source = profile,
                            .how = {.binaries = {from, to}, .nbinaries = {nfrom, nto}}};
    struct pk_error *err = finish(&call.job, PK_CALL(carry, &call, options, 0), dropped);
    return pk_deliver(err, call.carried, carried);
}

double pk_staleness_fit(const struct pk_staleness *staleness)
{
    return staleness->fit;
}

const struct pk_stale_function *pk_staleness_function(const struct pk_staleness *staleness,
                                                      size_t index)
{
    return index < staleness->functions.count ? &staleness->functions.items[index] : NULL;
}

void pk_staleness_free(struct pk_staleness *staleness)
{
    if (!staleness)
        return;
    free(staleness->functions.items);
    pk_arena_free(&staleness->names);
    free(staleness);
}
