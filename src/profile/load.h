/*
 * load.h - the one way from inputs to a profile.
 *
 * It tells the inputs' kind, salvages and weighs them if asked, and merges them. So whatever one
 * command or call can read, all can.
 */
#ifndef PK_PROFILE_LOAD_H
#define PK_PROFILE_LOAD_H

#include "instr/raw/correlator.h"
#include "instr/target.h"
#include "memprof/merge/merge.h"
#include "profile/profile.h"
#include "sample/format/read.h"

enum { PK_DEFAULT_MAX_NTRACES = 100, PK_DEFAULT_MAX_TRACE_LENGTH = 10000 };

struct pk_load_options {
    enum pk_kind kind; /* unknown to go by content; PK_KIND_HEAP demands a heap profile */
    enum pk_failure_mode failure_mode;
    unsigned nthreads; /* 0 to choose */
    bool salvages, normalizes;
    bool ignores_heap;  /* which is then left unread */
    bool refuses_empty; /* a lone file of no bytes, which is otherwise an empty profile */
    /* Leaves a lone file unmerged, with its order, repeats and histograms. It cannot be saved. */
    bool as_stored;
    bool merges_unless_indexed; /* limits as_stored to a file that is a sum already */
    const char *remapping_path; /* or NULL */
    struct pk_sample_read_options reading;
    struct pk_correlator *correlator; /* or NULL */
    struct pk_heap_options heap;
    uint64_t max_ntraces, max_trace_length;
    /* What it will be saved for, so that what that cannot hold is dropped early; NULL keeps all. */
    const struct pk_target *target;
    const struct pk_listener *listener;
    /* For counters. Either may be NULL. The listener is not told what these are. */
    struct pk_error **faults; /* gets each bad input's, by its index; the caller frees them */
    bool *has_lost_counts;    /* set if a shape that had counts gave way to another */
};

#define PK_DEFAULT_LOAD_OPTIONS                \
    {.reading.discriminator_mask = UINT32_MAX, \
     .max_ntraces = PK_DEFAULT_MAX_NTRACES,    \
     .max_trace_length = PK_DEFAULT_MAX_TRACE_LENGTH}

/* Fills a profile from pk_profile_new(), which may be NULL. Free it even if this fails. */
struct pk_error *pk_profile_load(struct pk_profile *profile, struct pk_inputs *inputs,
                                 const struct pk_load_options *options);

#endif
