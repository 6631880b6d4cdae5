/*
 * ledger.h - the part of a merge that must follow the order of the inputs.
 *
 * Threads post an outcome for each input as they finish it, and whoever posts the next one due
 * enters it: warns of its faults, admits its kind or not, and takes its traces, ids and heap
 * profile.
 */
#ifndef PK_INSTR_MERGE_LEDGER_H
#define PK_INSTR_MERGE_LEDGER_H

#include "input/inputs.h"
#include "instr/meaning.h"
#include "instr/merge/reservoir.h"
#include "instr/target.h"
#include "memprof/merge/merge.h"
#include "os/threads.h"

struct pk_outcome {
    struct pk_error *fault; /* makes the input count as invalid */
    bool refuses_weight;    /* it has front-end counts, and its weight is a fraction */
    bool was_added;
    bool has_records;
    bool saturated; /* as it was scaled by a fraction */
    struct pk_origin origin;
    struct pk_extras extras;
    struct pk_heap_profile *heap; /* or NULL */
};

void pk_outcome_free(struct pk_outcome *outcome);

/* Distinct names, each with the lowest place that it had in any input. */
struct pk_name_set {
    struct pk_map members; /* from name to struct pk_keyed */
    struct pk_arena arena;
};

struct pk_ledger {
    const struct pk_inputs *inputs;
    const struct pk_listener *listener;
    struct pk_mutex lock;
    struct pk_outcome **waiting; /* by input */
    size_t nposted, nentered, nfaulty;
    bool out_of_memory;
    bool keeps_fault;            /* any is as fatal as one that stops every merge */
    struct pk_error *kept_fault; /* the first fatal one; no fault is told after it */
    struct pk_error **faults;    /* this and the next are those of the merge's options */
    bool *has_lost_counts;

    struct pk_flag_sum flags;
    const char *first_with_records; /* the input that decided what counts mean */
    bool admits[PK_NFLAG_SETS];     /* whether the totals with those flags count */
    struct pk_evidence evidence;
    struct pk_reservoir reservoir;
    struct pk_name_set binary_ids, vtable_names;
    struct pk_heap_merge *heap; /* borrowed; NULL if no outcome will have a heap profile */
};

PK_MUST_USE bool pk_ledger_init(struct pk_ledger *ledger, const struct pk_inputs *inputs,
                                const struct pk_listener *listener);
void pk_ledger_free(struct pk_ledger *ledger);

/* Takes over what the outcome owns. Any thread may call it. */
void pk_ledger_post(struct pk_ledger *ledger, size_t input, struct pk_outcome outcome);

/* Moves out what was gathered, once every input is posted. */
PK_MUST_USE bool pk_ledger_take_extras(struct pk_ledger *ledger, struct pk_extras *extras);

#endif
