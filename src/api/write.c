/* write.c - writing, to a path or to memory. */
#include "api/call.h"
#include "profile/save.h"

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
    if (!pk_heap_format(options->heap_version))
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "heap_version is %" PRIu32 "; this profkit writes up to %d",
                         options->heap_version, PK_NEWEST_INDEXED_HEAP);
    if (format == PK_FORMAT_HEAP_YAML && !profile->heap)
        return pk_errorf(PK_ERR_USAGE, "that format is for heap profiles, and this has none");
    if ((format == PK_FORMAT_GCC || format == PK_FORMAT_PLAIN_BINARY) && !profile->samples)
        return pk_errorf(PK_ERR_USAGE, "that format is for samples, and this profile has none");
    return pk_check_release(options->llvm_release);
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

static struct pk_save_options options_of(const struct pk_write_options *options)
{
    struct pk_save_options saving = PK_DEFAULT_SAVE_OPTIONS;
    saving.as_heap_yaml = options->format == PK_FORMAT_HEAP_YAML;
    saving.target = (struct pk_target){
        .release = options->llvm_release,
        .heap_format = options->heap_version ? pk_heap_format(options->heap_version) : NULL,
        .keeps_vtable_names = options->flags & PK_WRITE_VTABLES,
    };
    saving.writing = (struct pk_sample_write_options){
        .encoding = encoding_of(options->format),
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
    return saving;
}

static struct pk_error *write_copy(void *context, const struct pk_listener *listener)
{
    struct job *job = context;
    struct pk_error *err = check(job->profile, &job->options);
    if (err)
        return err;
    const struct pk_save_options saving = options_of(&job->options);
    if (job->profile->samples && job->options.format != PK_FORMAT_BINARY &&
        job->options.flags & (PK_WRITE_COMPRESS | PK_WRITE_MD5 | PK_WRITE_PARTIAL))
        pk_notef(listener, PK_NOTE_WARNING,
                 "PK_WRITE_COMPRESS, PK_WRITE_MD5 and PK_WRITE_PARTIAL are ignored, since only "
                 "PK_FORMAT_BINARY has a place for them");
    struct pk_profile *copy = pk_profile_copy(job->profile);
    if (!copy)
        return pk_error_nomem();
    if (job->path) {
        struct pk_destination destination = pk_destination_at(job->path);
        destination.is_input = pk_id_of_input(job->path).exists; /* for all that is known here */
        err = pk_profile_save(copy, &saving, &destination, listener);
    } else {
        err = pk_profile_encode(copy, &saving, "memory", &job->memory, listener);
        pk_put_byte(&job->memory, '\0');
    }
    pk_profile_free(copy);
    return err || !job->memory.errnum ? err : pk_error_nomem();
}

struct pk_error *pk_profile_write(const struct pk_profile *profile, const char *path,
                                  const struct pk_write_options *options)
{
    struct job job = {profile, pk_take_path(path)};
    return PK_CALL(write_copy, &job, options, PK_WRITE_SPLIT);
}

struct pk_error *pk_profile_write_memory(const struct pk_profile *profile,
                                         const struct pk_write_options *options, void **data,
                                         size_t *nbytes)
{
    struct job job = {profile, .memory = PK_MEMORY_SINK};
    struct pk_error *err = PK_CALL(write_copy, &job, options, PK_WRITE_SPLIT);
    if (err)
        pk_sink_free(&job.memory);
    *data = job.memory.buffer;
    *nbytes = err ? 0 : job.memory.used - 1;
    return err;
}
