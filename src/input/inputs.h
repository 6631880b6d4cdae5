/* inputs.h - the weighted files of a merge, and what to do when some of them are bad. */
#ifndef PK_INPUT_INPUTS_H
#define PK_INPUT_INPUTS_H

#include "base/arena.h"
#include "base/error.h"
#include "base/ratio.h"
#include "base/vec.h"
#include "input/identify.h"

/* The parts of a profile that is in memory already, all borrowed. */
struct pk_open_input {
    const struct pk_sample_profile *samples; /* this, or else the next */
    const struct pk_instr_profile *counters; /* the sum of a merge */
    const struct pk_heap_profile *heap;      /* or NULL */
    const struct pk_heap_stacks *stacks;
};

struct pk_input {
    const char *path;
    struct pk_ratio weight;
    uint64_t nbytes;              /* a hint for scheduling; 0 for a pipe */
    struct pk_file *preloaded;    /* or NULL; a pipe can be read only once */
    struct pk_ratio given_weight; /* before normalizing, which is for counts and not for traces */
    struct pk_file_id id;
    bool is_in_directory;      /* and so not named by the user */
    bool is_replaced;          /* by the output, so it must not be dropped */
    struct pk_open_input open; /* stands for the file, unless it is zeroed */
};

/* A zeroed struct is an empty list. */
struct pk_inputs {
    PK_VEC(struct pk_input) list;
    struct pk_arena paths; /* and the structs of preloaded files */
    bool has_standard_input;
    enum pk_kind kind;
    const char *kind_source; /* the input that showed the kind, or NULL */
    const char *spool;       /* a folder of collect's that was passed over, or NULL */
};

enum pk_failure_mode {
    PK_FAIL_WITH_THE_FAULT, /* as the next, but the first fault is the error, not a warning */
    PK_FAIL_IF_ANY_IS_BAD,
    PK_FAIL_IF_ALL_ARE_BAD,
    PK_FAIL_NEVER,
};

/* Adds a file, a pipe, "-", or the files below a directory. */
struct pk_error *pk_inputs_add(struct pk_inputs *inputs, struct pk_text path);
struct pk_error *pk_inputs_add_path(struct pk_inputs *inputs, struct pk_text path,
                                    struct pk_ratio weight);

/* Takes over a file that is in memory, even if this fails. Its path is copied. */
struct pk_error *pk_inputs_add_loaded(struct pk_inputs *inputs, struct pk_file file,
                                      struct pk_ratio weight);

/* path only names it in messages. */
struct pk_error *pk_inputs_add_open(struct pk_inputs *inputs, const char *path,
                                    struct pk_open_input open, struct pk_ratio weight);

/* Adds "WEIGHT,PATH". */
struct pk_error *pk_inputs_add_weighted(struct pk_inputs *inputs, struct pk_text entry);

/* Adds each line of a list: "PATH" or "WEIGHT,PATH". */
struct pk_error *pk_inputs_add_listed(struct pk_inputs *inputs, const char *list_path);

void pk_inputs_free(struct pk_inputs *inputs);

/*
 * Sets inputs->kind: to wanted if that is known, else by content. One instrumentation profile
 * decides it, since a stray log with a time in its first line can pass for a sample profile.
 */
struct pk_error *pk_inputs_find_kind(struct pk_inputs *inputs, enum pk_kind wanted);

/* Preloads every pipe and empty file, so that they can be looked at before they are opened. */
struct pk_error *pk_inputs_hold_pipes(struct pk_inputs *inputs);

/* Whether there is no input, or just one with no bytes. Pipes must be held. */
static inline bool pk_inputs_are_empty(const struct pk_inputs *inputs)
{
    const struct pk_input *first = inputs->list.items;
    return !inputs->list.count ||
           (inputs->list.count == 1 && first->preloaded && !first->preloaded->size);
}

/* Each input may be opened once. */
struct pk_error *pk_input_open(const struct pk_input *input, struct pk_file *file);

/* The same, for a look before the merge: closing the file leaves a preloaded one in place. */
struct pk_error *pk_input_borrow(const struct pk_input *input, struct pk_file *file);

/* If the file is of another kind than the inputs, adds that to its fault. fault may be NULL. */
struct pk_error *pk_inputs_explain(const struct pk_inputs *inputs, const struct pk_file *file,
                                   struct pk_error *fault);

/* An error that gives the reason, and whole weights in the same proportions if there are any. */
struct pk_error *pk_inputs_refuse_fraction(const struct pk_inputs *inputs, const char *path,
                                           const char *reason);

/* Whether the merge must fail with this fault, even if it drops bad inputs. */
static inline bool pk_input_stops_merge(const struct pk_input *input, const struct pk_error *fault)
{
    return input->is_replaced || pk_error_is_fatal(fault);
}

/* Warns of runs that collect has hidden, or fails if they are all that the directories hold. */
struct pk_error *pk_inputs_report_spool(const struct pk_inputs *inputs,
                                        const struct pk_listener *listener);

/* Decides whether a merge goes on without its bad inputs, and says how many it used if not all. */
struct pk_error *pk_inputs_verdict(const struct pk_inputs *inputs, size_t nfaulty,
                                   enum pk_failure_mode mode, const struct pk_listener *listener);

#endif
