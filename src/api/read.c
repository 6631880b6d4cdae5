/* read.c - opening and merging. To open is to merge one input. */
#include <stdio.h>

#include "api/call.h"
#include "profile/load.h"

struct job {
    const struct pk_merge_input *given;
    size_t ngiven;
    struct pk_read_options options;
    struct pk_inputs inputs;
    PK_VEC(const struct pk_profile *) with_md5s; /* open inputs that may know names for them */
    struct pk_correlator *correlator;
    const char *const *binaries;
    struct pk_profile *result;
};

static bool skips_bad_inputs(const struct job *job)
{
    return job->options.flags & (PK_READ_SKIP_BAD | PK_READ_SALVAGE);
}

static struct pk_error *add_bytes(struct job *job, const struct pk_merge_input *input,
                                  struct pk_ratio weight, const struct pk_listener *listener)
{
    const struct pk_file lent = {input->path, input->data, input->nbytes, .is_borrowed = true};
    struct pk_file file = lent;
    struct pk_error *err = pk_file_unpack(&file);
    if (err && (err->kind == PK_ERR_NOMEM || !skips_bad_inputs(job)))
        return err;
    if (err) { /* still packed, it will count among the bad ones */
        pk_note_error(listener, NULL, err);
        pk_error_free(err);
        file = lent;
    }
    return pk_inputs_add_loaded(&job->inputs, file, weight);
}

static struct pk_error *add_input(struct job *job, size_t index, const struct pk_listener *listener)
{
    struct pk_merge_input input;
    struct pk_ratio weight;
    struct pk_error *err =
        pk_take_sized(&input, sizeof input, (const char *)job->given + index * job->given->size);
    if (err || (err = pk_take_weight(input.weight, &weight)))
        return err;
    if (!input.profile && !input.data)
        return input.path
                   ? pk_inputs_add_path(&job->inputs, pk_text_of(pk_take_path(input.path)), weight)
                   : pk_errorf(PK_ERR_USAGE, "input %zu has no profile, data or path", index);
    char label[32];
    (void)snprintf(label, sizeof label, "input %zu", index);
    input.path = input.path ? input.path : label;
    if (!input.profile)
        return add_bytes(job, &input, weight, listener);
    const struct pk_profile *open = input.profile;
    if ((open->samples || open->heap) && !PK_VEC_PUSH(&job->with_md5s, open))
        return pk_error_nomem();
    const struct pk_open_input parts = {open->samples, open->instr, open->heap, open->stacks};
    return open->is_blank ? NULL : pk_inputs_add_open(&job->inputs, input.path, parts, weight);
}

static struct pk_error *open_correlator(struct job *job)
{
    bool by_debug_info = job->options.flags & PK_READ_CORRELATE_DEBUG_INFO;
    bool by_binary = job->options.flags & PK_READ_CORRELATE_BINARY;
    if (!by_debug_info && !by_binary)
        return NULL;
    if (by_debug_info == by_binary || !job->options.nbinaries)
        return pk_errorf(PK_ERR_USAGE, "correlation needs binaries, and just one of its flags");
    const struct pk_correlator_options options = {
        {by_binary ? PK_BY_BINARY : PK_BY_DEBUG_INFO, PK_DEFAULT_MAX_CORRELATION_WARNINGS,
         pk_take_nthreads(job->options.nthreads)},
        job->binaries,
        job->options.nbinaries,
    };
    return pk_correlator_new(&options, &job->correlator);
}

static struct pk_error *load(struct job *job, const struct pk_listener *listener)
{
    uint64_t flags = job->options.flags;
    struct pk_load_options loading = PK_DEFAULT_LOAD_OPTIONS;
    loading.failure_mode = skips_bad_inputs(job) ? PK_FAIL_IF_ALL_ARE_BAD : PK_FAIL_WITH_THE_FAULT;
    loading.nthreads = pk_take_nthreads(job->options.nthreads);
    loading.salvages = flags & PK_READ_SALVAGE;
    loading.normalizes = flags & PK_READ_NORMALIZE;
    loading.correlator = job->correlator;
    loading.heap = (struct pk_heap_options){job->binaries, job->options.nbinaries,
                                            .wants_full_schema = flags & PK_READ_ALL_HEAP_FIELDS};
    loading.listener = listener;
    job->result = pk_profile_new(NULL);
    return pk_profile_load(job->result, &job->inputs, &loading);
}

/* Indexed heap profiles and some sample profiles have only MD5s. */
static struct pk_error *learn_names(const struct job *job)
{
    struct pk_profile *result = job->result;
    for (size_t i = 0; i < job->with_md5s.count; i++)
        if (!pk_profile_name_like(result, job->with_md5s.items[i]))
            return pk_error_nomem();
    return pk_profile_index_names(result, job->binaries,
                                  result->samples || result->heap ? job->options.nbinaries : 0);
}

static struct pk_error *merge(void *context, const struct pk_listener *listener)
{
    struct job *job = context;
    job->binaries =
        pk_take_paths(job->options.binaries, job->options.nbinaries, &job->inputs.paths);
    struct pk_error *err = job->binaries ? open_correlator(job) : pk_error_nomem();
    for (size_t i = 0; !err && i < job->ngiven; i++)
        err = add_input(job, i, listener);
    if (!err)
        err = load(job, listener);
    if (!err)
        err = learn_names(job);
    pk_correlator_free(job->correlator);
    pk_inputs_free(&job->inputs);
    free((void *)job->with_md5s.items);
    return err;
}

struct pk_error *pk_profile_merge(const struct pk_merge_input *inputs, size_t ninputs,
                                  const struct pk_read_options *options, struct pk_profile **merged)
{
    struct job job = {inputs, ninputs};
    struct pk_error *err = PK_CALL(merge, &job, options, PK_READ_CORRELATE_BINARY);
    return pk_deliver(err, job.result, merged);
}

struct pk_error *pk_profile_open(const char *path, const struct pk_read_options *options,
                                 struct pk_profile **profile)
{
    const struct pk_merge_input input = {sizeof input, 1, .path = path};
    return pk_profile_merge(&input, 1, options, profile);
}

struct pk_error *pk_profile_open_memory(const void *data, size_t nbytes,
                                        const struct pk_read_options *options,
                                        struct pk_profile **profile)
{
    const struct pk_merge_input input = {sizeof input, 1, .data = nbytes ? data : "",
                                         .nbytes = nbytes, .path = "memory"};
    return pk_profile_merge(&input, 1, options, profile);
}
