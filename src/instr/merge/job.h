/* job.h - what the threads of a merge share. */
#ifndef PK_INSTR_MERGE_JOB_H
#define PK_INSTR_MERGE_JOB_H

#include "input/schedule.h"
#include "instr/merge/layout_sums.h"
#include "instr/merge/ledger.h"

/* What the first bytes of a large input say. A small one is left unseen. */
struct pk_glance {
    enum { PK_UNSEEN, PK_SEEMS_RAW, PK_SEEMS_INDEXED, PK_SEEMS_PACKED } form;
    bool is_added; /* in slices, so no worker must take it */
    uint64_t
        binary; /* of a raw file: all runs of a binary have one number, as may other binaries */
};

struct pk_merge_job {
    struct pk_ledger ledger;     /* which has the inputs and the options too */
    struct pk_glance *glances;   /* by input */
    unsigned nthreads;           /* the most that any stage uses */
    struct pk_totals *totals;    /* by thread */
    struct pk_schedule schedule; /* of the current round */
    struct pk_chunk_cache chunk_cache;
    struct pk_shared_layouts layouts;
    atomic_bool out_of_memory;
};

#endif
