/*
 * recording.h - reading perf's samples on several threads, from its text or its own file.
 *
 * Threads take turns to read a block of whole samples, and follow the events that move the binary
 * as they do. Each then parses and counts its block alone. So a pipe works as well as a file, and
 * memory does not follow the recording's length.
 */
#ifndef PK_GEN_PERF_RECORDING_H
#define PK_GEN_PERF_RECORDING_H

#include "base/stream.h"
#include "gen/count/counter.h"
#include "gen/perf/mappings.h"

enum { PK_BLOCK_NBYTES = 256 << 10 }; /* it stays in a core's own cache */

/* Given a file to write, perf 6.1 makes another directory. */
#define PK_SAY_JOIN_THREADS \
    "join them with perf inject -i DIRECTORY -o - >FILE, or record without --threads"

typedef PK_VEC(char) pk_bytes;

struct pk_block {
    pk_bytes bytes;
    /* In text: */
    uint64_t offset, first_line;
    bool is_last;
};

struct pk_recording_options {
    const uint64_t *weights; /* one for each recording */
    uint64_t only_pid;
    bool ignores_stacks;
    bool has_more_elsewhere;         /* so these recordings may all lack the binary */
    struct pk_sink *mapping_listing; /* or NULL */
};

struct pk_recording {
    struct pk_stream stream;
    pk_bytes unread; /* from the stream, and in no block yet */
    struct pk_mappings mappings;
    enum pk_sample_content content; /* settled before the first block is handed out */
    const struct pk_listener *listener;
    void *state; /* the format's */
};

struct pk_sample_reader_thread {
    struct pk_counter *counter;
    struct pk_placements placements;
    size_t nchanges; /* that the placements have */
    struct pk_block block;
    bool guessed_placement;
    PK_VEC(struct pk_keyed) complaints; /* the first few: a line's number, and a warning */
    struct pk_perf_sample sample;
};

enum { PK_MAX_COMPLAINTS = 100 };

struct pk_recording_format {
    size_t state_nbytes; /* zeroed at first */
    /* One thread at a time. Leaves the block empty at the end. */
    struct pk_error *(*read_block)(struct pk_recording *recording, struct pk_block *block);
    struct pk_error *(*count_block)(const struct pk_recording *recording,
                                    struct pk_sample_reader_thread *thread);
    void (*free_state)(void *state); /* or NULL */
};

extern const struct pk_recording_format pk_perf_script_format, pk_perf_data_format;

/* Appends up to nbytes of the stream to bytes. *is_at_end if there were fewer. */
struct pk_error *pk_read_more(struct pk_recording *recording, pk_bytes *bytes, size_t nbytes,
                              bool *is_at_end);

/* What several recordings add up to. */
struct pk_recordings {
    struct pk_counter *counter;
    enum pk_sample_content content;
};

/* Fails if no recording has the binary, or one has another build. Free the result even then. */
struct pk_error *pk_count_recordings(struct pk_recordings *recordings,
                                     const struct pk_binary *binary, const char *const *paths,
                                     size_t npaths, const struct pk_recording_options *options);
void pk_recordings_free(struct pk_recordings *recordings);

#endif
