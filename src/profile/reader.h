/* reader.h - reading one file of any kind as it is stored, on one thread. */
#ifndef PK_PROFILE_READER_H
#define PK_PROFILE_READER_H

#include "instr/raw/reader.h"
#include "profile/load.h"

/* What the readers of one job share. It must not move. */
struct pk_reading_job {
    const struct pk_load_options *options;
    struct pk_profile *tables;         /* empty, but for its names and stacks */
    struct pk_heap_reader heap_reader; /* but for a namer; zeroed if heap profiles are ignored */
    struct pk_chunk_cache chunk_cache;
};

/* like is as for pk_profile_new(). False if memory runs out; free the job even then. */
PK_MUST_USE bool pk_reading_job_init(struct pk_reading_job *job, const struct pk_profile *like,
                                     const struct pk_load_options *options);
void pk_reading_job_free(struct pk_reading_job *job);

struct pk_file_reader {
    struct pk_raw_reader raw;
    struct pk_sample_reader sample;
    struct pk_heap_reader heap_reader;
    /* The last file: */
    struct pk_instr_profile counters;
    struct pk_sample_profile *samples;
    struct pk_heap_profile heap;
    struct pk_lender heap_lender;
};

/* The job must be sound. Free the reader even if this fails. */
PK_MUST_USE bool pk_file_reader_init(struct pk_file_reader *reader, struct pk_reading_job *job);
void pk_file_reader_free(struct pk_file_reader *reader);

/* As PK_KIND_HEAP, an indexed file gives its counters too. */
struct pk_error *pk_read_as(struct pk_file_reader *reader, const struct pk_file *file,
                            enum pk_kind kind);

/* The same, but what a merge would refuse is an error too. */
struct pk_error *pk_read_strictly_as(struct pk_file_reader *reader, const struct pk_file *file,
                                     enum pk_kind kind);

#endif
