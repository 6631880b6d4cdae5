/*
 * data.h - perf.data, in the forms for files, for pipes and for directories.
 *
 * data_header.c reads what comes before and after the records, and data.c finds each record, in
 * whichever file and however it is compressed. data_records.c reads one, and data_blocks.c hands
 * out the samples.
 */
#ifndef PK_GEN_PERF_DATA_H
#define PK_GEN_PERF_DATA_H

#include "gen/perf/deferred.h"
#include "gen/perf/directory.h"

#define PK_NO_END UINT64_MAX

enum { PK_RECORD_HEADER_NBYTES = 8 };

struct pk_perf_data {
    struct pk_events events;
    bool is_begun, is_at_end, is_for_pipes, is_compressed;
    bool is_unfinished;        /* its header says so, and it may end anywhere */
    uint64_t pending_features; /* a bit for each; a stream brings them after its records */
    pk_part_list parts;
    size_t nparts_opened;

    /* Of the current file: */
    uint64_t offset, end; /* of the next record, and of the last one's end if that is known */
    size_t ntaken;        /* of the recording's unread bytes */
    uint64_t unread_from; /* the offset of their first, when the header or features are read */
    struct ZSTD_DCtx_s *decompressor;
    pk_bytes plain; /* decompressed, and not yet a whole record */

    struct pk_sample_queue queue;
    struct pk_deferred_stacks deferred;
    bool has_chosen_events, has_counted_sample, has_handed_out;
    uint64_t released_until; /* the last time in any block that could not wait for its rounds */
    uint64_t nrecords, nlost;
    bool has_trace; /* from the hardware, which perf inject must decode */
};

struct pk_sample_reader_thread;

/* The first is for one thread at a time, and leaves the block empty at the end. */
struct pk_error *pk_read_data_block(struct pk_recording *recording, struct pk_block *block);
struct pk_error *pk_count_data_block(const struct pk_recording *recording,
                                     struct pk_sample_reader_thread *thread);

void pk_perf_data_free(struct pk_perf_data *data);

/* Leaves the recording's unread bytes at the first record. */
struct pk_error *pk_read_data_header(struct pk_recording *recording);

/* Reads the pending features. The unread bytes must start at the end of the records. */
struct pk_error *pk_read_pending_features(struct pk_recording *recording);

/* Reads a record that gives a file's build id, from its start. */
void pk_read_build_id(struct pk_recording *recording, struct pk_cursor *c);

/* Reads the contents of a feature, if it is of any use. */
void pk_read_feature(struct pk_recording *recording, uint64_t feature, struct pk_cursor *c);

/* Reads the next record of the files, which may hold many others, or sets is_at_end. */
struct pk_error *pk_read_next_record(struct pk_recording *recording);

/* These take a cursor that has one record, with its header. The second needs it at the body. */
static inline uint32_t pk_record_type(const struct pk_cursor *c)
{
    return pk_load32(c->file->data, false);
}

void pk_read_record(struct pk_recording *recording, struct pk_cursor *c);

#endif
