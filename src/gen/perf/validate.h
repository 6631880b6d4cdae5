/* validate.h - whether a recording that has been counted was one of the binary, and can be used. */
#ifndef PK_GEN_PERF_VALIDATE_H
#define PK_GEN_PERF_VALIDATE_H

#include "gen/perf/recording.h"

/* What a recording added to a binary's counts, on all threads. */
struct pk_recording_totals {
    uint64_t nread, nused;
    uint64_t nleaves_outside, nmid_instruction;
    bool guessed_placement;
};

/*
 * Of several recordings, some may have begun after the binary ended. Then *is_absent is set along
 * with the error, which need not stop the job.
 */
struct pk_error *pk_validate_recording(const struct pk_recording *recording,
                                       const struct pk_binary_mappings *mappings,
                                       struct pk_recording_totals totals, bool *is_absent);

#endif
