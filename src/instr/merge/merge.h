/*
 * merge.h - merging instrumentation profiles of any formats and versions, on several threads.
 *
 * An input is checked whole before any of it counts. The result depends on neither the number of
 * threads nor, but for unlike inputs and the sample of traces, the order of the inputs.
 */
#ifndef PK_INSTR_MERGE_MERGE_H
#define PK_INSTR_MERGE_MERGE_H

#include "input/inputs.h"
#include "input/renames.h"
#include "instr/raw/correlator.h"
#include "instr/target.h"
#include "memprof/merge/merge.h"

struct pk_instr_merge_options {
    struct pk_names *names; /* each name will hold its totals, so a table serves only one merge */
    const struct pk_renames *renames;
    struct pk_target target; /* only to drop early what it will not hold */
    enum pk_failure_mode failure_mode;
    unsigned nthreads;                 /* 0 to choose */
    struct pk_correlator *correlator;  /* or NULL */
    struct pk_heap_merge *heap;        /* NULL to leave heap profiles unread */
    struct pk_heap_reader heap_reader; /* for those; each thread adds its namer */
    uint64_t max_ntraces, max_trace_length;
    const struct pk_listener *listener;
    struct pk_error **faults; /* for these two, see struct pk_load_options */
    bool *has_lost_counts;
};

/* Fills an empty profile, in the order of names and hashes. Every input is closed on return. */
struct pk_error *pk_instr_merge(const struct pk_inputs *inputs,
                                const struct pk_instr_merge_options *options,
                                struct pk_instr_profile *sum);

#endif
