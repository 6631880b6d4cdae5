/* read.c - opening and merging. To open is to merge one input. */
#include <stdio.h>

#include "api/call.h"
#include "api/handle.h"
#include "instr/merge/salvage.h"
#include "profile/normalize.h"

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

/* Counters join as the file that they would make, whose version says what they mean. */
static struct pk_error *add_counters(struct job *job, const struct pk_merge_input *input,
                                     struct pk_ratio weight, const struct pk_listener *listener)
{
    const struct pk_profile *profile = input->profile;
    bool was_text = profile->instr->records.count && !profile->heap &&
                    !pk_instr_merge_oldest_input(profile->merge);
    const struct pk_write_options options = {
        .flags = PK_WRITE_VTABLES, .format = was_text ? PK_FORMAT_TEXT : PK_FORMAT_BINARY};
    struct pk_sink sink = PK_MEMORY_SINK;
    struct pk_error *err = pk_handle_write(profile, &options, input->path, &sink, listener);
    if (!err && sink.errnum)
        err = pk_error_nomem();
    if (!err)
        return pk_inputs_add_loaded(&job->inputs,
                                    (struct pk_file){input->path, sink.buffer, sink.used}, weight);
    pk_sink_free(&sink);
    return err;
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
    if ((input.profile->samples || input.profile->heap) &&
        !PK_VEC_PUSH(&job->with_md5s, input.profile))
        return pk_error_nomem();
    if (input.profile->samples)
        return pk_inputs_add_samples(&job->inputs, input.path, input.profile->samples, weight);
    return pk_handle_of(input.profile)->is_blank ? NULL
                                                 : add_counters(job, &input, weight, listener);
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
    struct pk_inputs *inputs = &job->inputs;
    const struct pk_heap_options heap = {job->binaries, job->options.nbinaries,
                                         .wants_full_schema = flags & PK_READ_ALL_HEAP_FIELDS,
                                         .thresholds = PK_DEFAULT_HEAP_THRESHOLDS};
    struct pk_load_options loading = PK_LOAD_TO_LOOK;
    loading.kind = inputs->kind;
    loading.merging.nthreads = pk_take_nthreads(job->options.nthreads);
    loading.merging.correlator = job->correlator;
    loading.merging.heap = &heap;
    loading.merging.listener = listener;
    if (skips_bad_inputs(job))
        loading.merging.failure_mode = PK_FAIL_IF_ALL_ARE_BAD;
    struct pk_error *err = flags & PK_READ_SALVAGE && inputs->kind != PK_KIND_SAMPLE
                               ? pk_salvage(inputs, job->correlator, listener)
                               : NULL;
    if (!err && flags & PK_READ_NORMALIZE)
        err = pk_normalize(inputs, loading.reading, job->correlator, loading.merging.nthreads);
    if (err)
        return err;
    job->result = pk_handle_new();
    return job->result ? pk_profile_load(job->result, inputs, &loading) : pk_error_nomem();
}

/* Indexed heap profiles and some sample profiles have only MD5s. */
static struct pk_error *learn_names(const struct job *job)
{
    struct pk_profile *result = job->result;
    for (size_t i = 0; i < job->with_md5s.count; i++)
        if (!pk_profile_name_like(result, &pk_handle_of(job->with_md5s.items[i])->owner->profile))
            return pk_error_nomem();
    struct pk_error *err = NULL;
    for (size_t i = 0; !err && (result->samples || result->heap) && i < job->options.nbinaries; i++)
        err = pk_profile_name_from(result, job->binaries[i]);
    return err;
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
        err = pk_inputs_find_kind(&job->inputs, PK_KIND_UNKNOWN);
    if (!err)
        err = load(job, listener);
    if (!err)
        err = learn_names(job);
    if (!err)
        pk_handle_of(job->result)->is_blank =
            !job->inputs.kind && !job->result->heap && !job->result->instr->records.count;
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
    return pk_handle_deliver(err, job.result, merged);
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
