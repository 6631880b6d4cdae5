#include "profile/reader.h"

#include "instr/format/read.h"

bool pk_reading_job_init(struct pk_reading_job *job, const struct pk_profile *like,
                         const struct pk_load_options *options)
{
    *job = (struct pk_reading_job){.options = options, .tables = pk_profile_new(like)};
    pk_chunk_cache_init(&job->chunk_cache);
    if (!job->tables || options->ignores_heap)
        return job->tables != NULL;
    struct pk_heap_stacks *stacks = &job->tables->shared->stacks;
    const struct pk_heap_options *heap = &options->heap;
    unsigned release = options->target ? options->target->release : 0;
    job->heap_reader = (struct pk_heap_reader){
        .stacks = stacks,
        .symbolizer = pk_symbolizer_new(heap->binaries, heap->nbinaries, stacks, options->nthreads),
        .nthreads = options->nthreads,
        .raw_schema = pk_wanted_heap_fields(heap) | pk_heap_release(release)->fixed_schema};
    return job->heap_reader.symbolizer != NULL;
}

void pk_reading_job_free(struct pk_reading_job *job)
{
    pk_symbolizer_free(job->heap_reader.symbolizer);
    pk_chunk_cache_free(&job->chunk_cache);
    pk_profile_free(job->tables);
}

bool pk_file_reader_init(struct pk_file_reader *reader, struct pk_reading_job *job)
{
    struct pk_functions *functions = &job->tables->shared->functions;
    *reader = (struct pk_file_reader){.heap_reader = job->heap_reader,
                                      .samples = pk_sample_new(functions)};
    bool ok = pk_sample_reader_init(&reader->sample, functions, job->options->reading);
    reader->heap_reader.namer = reader->sample.namer;
    reader->heap_lender.arena = &reader->heap.allocation_arena;
    reader->heap_reader.lender = &reader->heap_lender;
    pk_raw_reader_init(&reader->raw, reader->sample.namer, &job->chunk_cache);
    reader->raw.correlator = job->options->correlator;
    if (reader->samples)
        reader->samples->nthreads = job->options->nthreads;
    return ok && reader->samples;
}

void pk_file_reader_free(struct pk_file_reader *reader)
{
    pk_raw_reader_free(&reader->raw);
    pk_sample_reader_free(&reader->sample);
    pk_instr_free(&reader->counters);
    pk_sample_free(reader->samples);
    pk_heap_free(&reader->heap);
}

struct pk_error *pk_read_as(struct pk_file_reader *reader, const struct pk_file *file,
                            enum pk_kind kind)
{
    pk_raw_forget_stale(&reader->raw);
    pk_instr_reset(&reader->counters);
    pk_sample_reset(reader->samples);
    pk_heap_free(&reader->heap);
    if (kind == PK_KIND_SAMPLE)
        return pk_sample_read(&reader->sample, file, reader->samples);
    if (kind != PK_KIND_HEAP)
        return pk_instr_read(&reader->raw, file, &reader->counters);
    if (!pk_is_heap(file) && !pk_is_indexed(file))
        return pk_errorf(PK_ERR_MALFORMED,
                         "%s: " PK_SAY_BAD_MAGIC ": it does not begin as a raw MemProf, "
                         "YAML or indexed profile does (offset 0)",
                         file->path);
    return pk_read_with_heap(&reader->raw, &reader->heap_reader, file, &reader->counters,
                             &reader->heap);
}

struct pk_error *pk_read_strictly_as(struct pk_file_reader *reader, const struct pk_file *file,
                                     enum pk_kind kind)
{
    struct pk_error *err = pk_read_as(reader, file, kind);
    return err || !pk_is_raw(file) ? err : pk_raw_check_counts(&reader->raw, file);
}
