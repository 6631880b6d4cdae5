/*
 * merge.h - merging heap profiles.
 *
 * Threads read inputs side by side into profiles that share one table of stacks; those are added in
 * the order of the inputs. Allocations are listed one after another, not summed, since a compiler
 * judges each by its averages and calls a context cold only if all agree.
 */
#ifndef PK_MEMPROF_MERGE_MERGE_H
#define PK_MEMPROF_MERGE_MERGE_H

#include "input/inputs.h"
#include "memprof/format/indexed.h"

struct pk_heap_options {
    const char *const *binaries; /* for raw files */
    size_t nbinaries;
    bool wants_full_schema;
    bool invents_hotness; /* to test compilers: each allocation becomes cold or not, at random */
    unsigned seed;
    struct pk_heap_thresholds thresholds;
};

struct pk_heap_merge;

/*
 * Borrows the binaries' paths. release is the LLVM that will read the result, or 0; it decides
 * which fields of raw files are kept. nthreads is 0 to choose. NULL if memory runs out.
 */
struct pk_heap_merge *pk_heap_merge_new(const struct pk_heap_options *options, unsigned release,
                                        unsigned nthreads);
void pk_heap_merge_free(struct pk_heap_merge *merge);

/* One that shares the sum, and can only be finished and written. NULL if memory runs out. */
struct pk_heap_merge *pk_heap_merge_borrow(const struct pk_heap_merge *merge);

/* For one thread's use. */
struct pk_heap_reader pk_heap_merge_reader(struct pk_heap_merge *merge, struct pk_namer *namer);

/* Copies what one of those readers read from an input. False if memory runs out. */
PK_MUST_USE bool pk_heap_merge_add(struct pk_heap_merge *merge,
                                   const struct pk_heap_profile *profile,
                                   const struct pk_input *input,
                                   const struct pk_listener *listener);

/* The sum, once every input is in it. Tells of debug information that was missing. */
const struct pk_heap_profile *pk_heap_merge_peek(struct pk_heap_merge *merge,
                                                 const struct pk_heap_stacks **stacks,
                                                 const struct pk_listener *listener);

/* Chooses the version and the schema, and tells what they drop. */
struct pk_error *pk_heap_merge_finish(struct pk_heap_merge *merge, struct pk_heap_target target,
                                      const struct pk_listener *listener);

/* As pk_write_heap_section(). */
struct pk_error *pk_heap_merge_write(const struct pk_heap_merge *merge, uint64_t offset,
                                     struct pk_sink *sink);

#endif
