/*
 * counting.h - counting the samples of some recordings, for each of some binaries.
 *
 * Threads count blocks of whole samples side by side, so memory does not follow the recording's
 * length. They take turns to make the blocks, and follow the events that move the binaries as they
 * do. If a build id or a mapping comes too late for that, all is counted again after a prescan.
 */
#ifndef PK_GEN_PERF_COUNTING_H
#define PK_GEN_PERF_COUNTING_H

#include "gen/count/sums.h"
#include "gen/perf/recording.h"

struct pk_recording_options {
    const uint64_t *weights; /* one for each recording */
    uint64_t only_pid;
    bool ignores_stacks;
    bool has_more_elsewhere;         /* so these recordings may all lack the binary */
    struct pk_sink *mapping_listing; /* or NULL */
};

/* What one thread keeps for one binary. */
struct pk_counting_target {
    struct pk_sample_counts *counts;
    struct pk_spilled_counts *spilled;
    struct pk_placements placements;
    bool may_guess_placement, guessed_placement; /* at its own addresses, for want of a mapping */
};

struct pk_sample_reader_thread {
    struct pk_counting_target *targets;
    size_t ntargets;
    uint64_t only_pid;
    struct pk_block block;
    PK_VEC(struct pk_keyed) bad_lines; /* the first few: a line's number, and a warning */
    struct pk_perf_sample sample;
};

enum { PK_MAX_BAD_LINES = 100 };

/* As pk_count_sample(). */
static inline bool pk_count_for(const struct pk_counting_target *target,
                                const struct pk_perf_sample *sample, enum pk_sample_content content,
                                uint64_t bias)
{
    pk_spill_if_full(target->counts, target->spilled);
    return pk_count_sample(target->counts, sample, content, bias);
}

static inline void pk_count_status_for_all(struct pk_sample_reader_thread *thread,
                                           enum pk_sample_status status, uint64_t repeat)
{
    for (size_t i = 0; i < thread->ntargets; i++)
        pk_count_status(thread->targets[i].counts, status, repeat);
}

/* What the recordings add up to, for one binary. Zeroed at first, but for that. */
struct pk_binary_counts {
    const struct pk_binary *binary;
    struct pk_sample_sums sums;
    enum pk_sample_content content;
    struct pk_error *absence; /* why no recording has the binary; or NULL */
};

/* Fails if a recording has another build of a binary. Free the counts even then. */
struct pk_error *pk_count_recordings(struct pk_binary_counts *result, size_t nbinaries,
                                     const char *const *paths, size_t npaths,
                                     const struct pk_recording_options *options,
                                     const struct pk_listener *listener);
void pk_binary_counts_free(struct pk_binary_counts *result);

#endif
