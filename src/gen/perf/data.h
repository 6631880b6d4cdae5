/*
 * data.h - perf.data, in the form for files and the form for pipes.
 *
 * perf empties each core's buffer in turn, so a sample may come before the mapping that it needs,
 * though by no more than two such rounds. Blocks of samples therefore wait in a queue until the
 * events of that many rounds have been read.
 *
 * data_header.c reads what comes before the records, and data.c the records.
 */
#ifndef PK_GEN_PERF_DATA_H
#define PK_GEN_PERF_DATA_H

#include "gen/perf/events.h"
#include "gen/perf/recording.h"

#define PK_NO_END UINT64_MAX

struct pk_perf_data {
    struct pk_events events;
    bool is_begun, is_at_end;
    bool is_unfinished;   /* its header says so, and it may end anywhere */
    uint64_t offset, end; /* of the next record, and of the last one's end if that is known */
    size_t ntaken;        /* of the recording's unread bytes */

    struct ZSTD_DCtx_s *decompressor;
    pk_bytes plain; /* decompressed, and not yet a whole record */

    struct pk_waiting_block *first, *last;
    size_t nwaiting;
    uint64_t nrounds, nrecords, nlost;
};

/* Leaves the recording's unread bytes at the first record. */
struct pk_error *pk_read_data_header(struct pk_recording *recording);

/* Reads a record that gives a file's build id, from its start. */
void pk_read_build_id(struct pk_recording *recording, struct pk_cursor *c);

/* Its errors give offsets in the file, though it has only these bytes of it. */
struct pk_cursor pk_data_cursor(struct pk_file *window, const struct pk_recording *recording,
                                const void *bytes, size_t nbytes, uint64_t offset);

#endif
