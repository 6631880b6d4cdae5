/*
 * merge.h - merging instrumentation profiles of any formats and versions, on several threads.
 *
 * An input is checked whole before any of it counts. The result depends on neither the number of
 * threads nor, but for unlike inputs and the sample of traces, the order of the inputs.
 */
#ifndef PK_INSTR_MERGE_MERGE_H
#define PK_INSTR_MERGE_MERGE_H

#include "input/inputs.h"
#include "instr/pseudo.h"
#include "instr/raw/correlator.h"
#include "instr/target.h"
#include "io/sink.h"
#include "memprof/merge/merge.h"

enum { PK_DEFAULT_MAX_NTRACES = 100, PK_DEFAULT_MAX_TRACE_LENGTH = 10000 };

struct pk_instr_merge_options {
    struct pk_target target;
    enum pk_failure_mode failure_mode;
    unsigned nthreads;                  /* 0 to choose */
    const char *remapping_path;         /* or NULL */
    struct pk_correlator *correlator;   /* or NULL */
    const struct pk_heap_options *heap; /* NULL if the result is only looked at, not written */
    bool keeps_vtable_names;
    uint64_t max_ntraces, max_trace_length;
    const struct pk_listener *listener;
    /* Either may be NULL. The listener is not told what these are. */
    struct pk_error **faults; /* gets each bad input's, by its index; the caller frees them */
    bool *has_lost_counts;    /* set if a shape that had counts gave way to another */
};

/* The result of a merge, and the owner of all its memory. */
struct pk_instr_merge;

/* Sets *merge, which the caller frees, even on failure. Every input is closed on return. */
struct pk_error *pk_instr_merge(const struct pk_inputs *inputs,
                                const struct pk_instr_merge_options *options,
                                struct pk_instr_merge **merge);

/*
 * Copies an unfinished merge that was made for text and no release, and aims the copy at target, if
 * that is not NULL. It borrows the names and the heap profile. Free the copy even on failure.
 */
struct pk_error *pk_instr_merge_copy(const struct pk_instr_merge *merge,
                                     const struct pk_target *target,
                                     const struct pk_listener *listener,
                                     struct pk_instr_merge **copy);

/* The sums, by name and hash. They may be changed until the merge is finished. */
struct pk_instr_profile *pk_instr_merge_profile(struct pk_instr_merge *merge);

/* NULL unless the options had a heap. */
struct pk_heap_merge *pk_instr_merge_heap(struct pk_instr_merge *merge);

/* The indexed version that suits the oldest input; 0 if there was only text. */
unsigned pk_instr_merge_oldest_input(const struct pk_instr_merge *merge);

/* What the compiler that will read the result knows of pseudo counts. */
enum pk_pseudo_form pk_instr_merge_pseudo_form(const struct pk_instr_merge *merge);

/* Makes them ready to write. filter may be NULL. */
struct pk_error *pk_instr_merge_finish(struct pk_instr_merge *merge, const struct pk_filter *filter,
                                       bool is_sparse, const struct pk_listener *listener);

struct pk_error *pk_instr_merge_write(const struct pk_instr_merge *merge, struct pk_sink *sink);
void pk_instr_merge_free(struct pk_instr_merge *merge);

#endif
