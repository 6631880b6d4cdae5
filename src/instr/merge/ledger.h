/*
 * ledger.h - the part of a merge that must follow the order of the inputs.
 *
 * Threads post an outcome for each input as they finish it, and whoever posts the next one due
 * enters it: warns of its faults, admits its kind or not, and takes its traces, ids and heap
 * profile.
 */
#ifndef PK_INSTR_MERGE_LEDGER_H
#define PK_INSTR_MERGE_LEDGER_H

#include "instr/meaning.h"
#include "instr/merge/merge.h"
#include "instr/merge/reservoir.h"
#include "os/threads.h"

/* What became of one input, and all that it has beside its counts. It is allocated by itself. */
struct pk_outcome {
    struct pk_error *fault; /* makes the input count as invalid */
    bool refuses_weight;    /* it has front-end counts, and its weight is a fraction */
    bool was_added;
    bool has_records;
    bool saturated; /* as it was scaled by a fraction */
    struct pk_origin origin;
    struct pk_extras extras;
    bool has_heap;
    struct pk_heap_profile heap;
};

/* outcome may be NULL. */
void pk_outcome_free(struct pk_outcome *outcome);

/* Distinct names, each with the lowest index that it had in any input's list. */
struct pk_name_set {
    struct pk_map members; /* from name to struct pk_keyed */
    struct pk_arena arena;
};

struct pk_ledger {
    const struct pk_inputs *inputs;
    const struct pk_instr_merge_options *options;
    struct pk_mutex lock;
    struct pk_outcome **waiting; /* by input, with a NULL after the last */
    size_t nposted, nshown, nentered, nfaulty;
    bool out_of_memory;
    struct pk_error *kept_fault; /* the first that stops the merge; no fault is told after it */

    struct pk_flag_sum flags;
    const char *first_with_records; /* the input that decided what counts mean */
    bool admits[PK_NFLAG_SETS];     /* whether the totals with those flags count */
    struct pk_evidence evidence;
    struct pk_reservoir reservoir;
    struct pk_name_set binary_ids, vtable_names;
};

PK_MUST_USE bool pk_ledger_init(struct pk_ledger *ledger, const struct pk_inputs *inputs,
                                const struct pk_instr_merge_options *options);
void pk_ledger_free(struct pk_ledger *ledger);

/* Says that an input's counts are added, and takes over the rest of its profile. */
void pk_outcome_take(struct pk_outcome *outcome, struct pk_instr_profile *profile,
                     const struct pk_ledger *ledger);

/* For inputs that are read long before they are posted. No other thread may be posting. */
void pk_ledger_show_progress(struct pk_ledger *ledger, size_t ndone);

/* Takes over the outcome. Any thread may call it. */
void pk_ledger_post(struct pk_ledger *ledger, size_t input, struct pk_outcome *outcome);

/* Gives the merged profile all but its records. False if memory runs out. */
PK_MUST_USE bool pk_ledger_finish(struct pk_ledger *ledger, struct pk_instr_profile *sum);

#endif
