/* write.c - writing, to a path or to memory. */
#include "sample/format/write.h"

#include "api/call.h"
#include "api/handle.h"
#include "io/file.h"
#include "io/output.h"
#include "memprof/format/yaml_writer.h"

struct job {
    const struct pk_profile *profile;
    const char *path;
    struct pk_write_options options;
    struct pk_sink memory;
};

static struct pk_error *check(const struct pk_profile *profile,
                              const struct pk_write_options *options)
{
    enum pk_format format = options->format;
    if ((unsigned)format > PK_FORMAT_HEAP_YAML)
        return pk_errorf(PK_ERR_UNSUPPORTED, "the format %u is newer than profkit " PK_VERSION,
                         (unsigned)format);
    if (options->llvm_release && !pk_release(options->llvm_release))
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "llvm_release is %" PRIu32 "; this profkit knows %d to %d",
                         options->llvm_release, PK_OLDEST_RELEASE, PK_NEWEST_RELEASE);
    if (!pk_heap_format(options->heap_version))
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "heap_version is %" PRIu32 "; this profkit writes up to %d",
                         options->heap_version, PK_NEWEST_INDEXED_HEAP);
    if (format == PK_FORMAT_HEAP_YAML && !profile->heap)
        return pk_errorf(PK_ERR_USAGE, "that format is for heap profiles, and this has none");
    if ((format == PK_FORMAT_GCC || format == PK_FORMAT_PLAIN_BINARY) && !profile->samples)
        return pk_errorf(PK_ERR_USAGE, "that format is for samples, and this profile has none");
    return NULL;
}

static enum pk_sample_encoding encoding_of(enum pk_format format)
{
    switch (format) {
    case PK_FORMAT_TEXT:
        return PK_SAMPLE_TEXT;
    case PK_FORMAT_PLAIN_BINARY:
        return PK_SAMPLE_BINARY;
    case PK_FORMAT_GCC:
        return PK_SAMPLE_GCC;
    default:
        return PK_SAMPLE_EXTENSIBLE;
    }
}

static struct pk_error *write_samples(struct pk_sample_profile *samples,
                                      const struct pk_write_options *options, const char *path,
                                      struct pk_sink *sink, const struct pk_listener *listener)
{
    const struct pk_sample_write_options writing = {
        .encoding = encoding_of(options->format),
        .path = path,
        .max_nbytes = options->max_nbytes,
        .summary_merges_contexts = true,
        .splits_layout = options->flags & PK_WRITE_SPLIT,
        .gcc_version = options->gcc_version ? options->gcc_version : PK_DEFAULT_GCC_VERSION,
        .nthreads = pk_take_nthreads(options->nthreads),
        .compresses = options->flags & PK_WRITE_COMPRESS,
        .uses_md5 = options->flags & PK_WRITE_MD5,
        .is_partial = options->flags & PK_WRITE_PARTIAL,
        .writes_vtables = options->flags & PK_WRITE_VTABLES,
    };
    if (writing.encoding != PK_SAMPLE_EXTENSIBLE &&
        options->flags & (PK_WRITE_COMPRESS | PK_WRITE_MD5 | PK_WRITE_PARTIAL))
        pk_notef(listener, PK_NOTE_WARNING,
                 "PK_WRITE_COMPRESS, PK_WRITE_MD5 and PK_WRITE_PARTIAL are ignored, since only "
                 "PK_FORMAT_BINARY has a place for them");
    return pk_sample_write(samples, &writing, sink, listener);
}

static struct pk_error *write_counters(struct pk_profile *copy,
                                       const struct pk_write_options *options, struct pk_sink *sink,
                                       const struct pk_listener *listener)
{
    if (!(options->flags & PK_WRITE_VTABLES))
        copy->instr->extras.vtable_names.count = 0;
    struct pk_error *err = pk_instr_merge_finish(copy->merge, NULL, false, listener);
    return err ? err : pk_instr_merge_write(copy->merge, sink);
}

static struct pk_error *write_yaml(const struct pk_profile *profile, struct pk_sink *sink)
{
    const struct pk_heap_thresholds thresholds = PK_DEFAULT_HEAP_THRESHOLDS;
    return pk_list_heap(sink, profile->heap, profile->stacks, &thresholds) ? NULL
                                                                           : pk_error_nomem();
}

struct pk_error *pk_handle_write(const struct pk_profile *profile,
                                 const struct pk_write_options *options, const char *path,
                                 struct pk_sink *sink, const struct pk_listener *listener)
{
    if (options->format == PK_FORMAT_HEAP_YAML)
        return write_yaml(profile, sink);
    const struct pk_target target = {
        .is_text = options->format == PK_FORMAT_TEXT,
        .release = options->llvm_release,
        .heap_format = options->heap_version ? pk_heap_format(options->heap_version) : NULL,
    };
    struct pk_profile *copy;
    struct pk_error *err = pk_handle_copy(profile, &target, listener, &copy);
    if (!err)
        err = copy->samples ? write_samples(copy->samples, options, path, sink, listener)
                            : write_counters(copy, options, sink, listener);
    pk_profile_free(copy);
    return err;
}

static struct pk_error *write_to_memory(void *context, const struct pk_listener *listener)
{
    struct job *job = context;
    struct pk_error *err = check(job->profile, &job->options);
    if (!err)
        err = pk_handle_write(job->profile, &job->options, "memory", &job->memory, listener);
    pk_put_byte(&job->memory, '\0');
    return err || !job->memory.errnum ? err : pk_error_nomem();
}

static struct pk_error *write_to_path(void *context, const struct pk_listener *listener)
{
    const struct job *job = context;
    struct pk_output output;
    struct pk_error *err = check(job->profile, &job->options);
    if (err || (err = pk_output_open(&output, job->path)))
        return err;
    output.is_durable = pk_id_of_input(job->path).exists; /* the profile may have come from it */
    return pk_output_close(
        &output, pk_handle_write(job->profile, &job->options, job->path, &output.sink, listener));
}

struct pk_error *pk_profile_write(const struct pk_profile *profile, const char *path,
                                  const struct pk_write_options *options)
{
    struct job job = {profile, pk_take_path(path)};
    return PK_CALL(write_to_path, &job, options, PK_WRITE_SPLIT);
}

struct pk_error *pk_profile_write_memory(const struct pk_profile *profile,
                                         const struct pk_write_options *options, void **data,
                                         size_t *nbytes)
{
    struct job job = {profile, .memory = PK_MEMORY_SINK};
    struct pk_error *err = PK_CALL(write_to_memory, &job, options, PK_WRITE_SPLIT);
    if (err)
        pk_sink_free(&job.memory);
    *data = job.memory.buffer;
    *nbytes = err ? 0 : job.memory.used - 1;
    return err;
}
