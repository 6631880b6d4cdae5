/*
 * merge.h - merging heap profiles.
 *
 * Threads read inputs side by side into profiles that share one table of stacks; those are added in
 * the order of the inputs. Allocations are listed one after another, not summed, since a compiler
 * judges each by its averages and calls a context cold only if all agree. So readers make them in
 * the total's own memory, and adding copies only pointers.
 */
#ifndef PK_MEMPROF_MERGE_MERGE_H
#define PK_MEMPROF_MERGE_MERGE_H

#include "base/llvm/random.h"
#include "input/inputs.h"
#include "memprof/format/read.h"

struct pk_heap_options {
    const char *const *binaries; /* for raw files */
    size_t nbinaries;
    bool wants_full_schema;
    bool invents_hotness; /* to test compilers: each allocation becomes cold or not, at random */
    unsigned seed;
};

static inline uint32_t pk_wanted_heap_fields(const struct pk_heap_options *options)
{
    return options->wants_full_schema ? PK_FULL_SCHEMA : PK_HOT_COLD_SCHEMA;
}

/* It must not move. */
struct pk_heap_merge {
    struct pk_heap_profile *total;
    struct pk_lender lender; /* of the total's arena */
    unsigned nthreads;
    struct pk_heap_indexes *indexes; /* of the total, once it has functions */
    bool invents_hotness, has_warned_of_weights;
    struct pk_rand random;
};

/* total must be empty, and outlives the merge. nthreads is 0 to choose. */
void pk_heap_merge_init(struct pk_heap_merge *merge, const struct pk_heap_options *options,
                        unsigned nthreads, struct pk_heap_profile *total);
void pk_heap_merge_free(struct pk_heap_merge *merge);

/* Adds a profile that was read with the total's tables and this lender, and may take its lists.
 * False if memory runs out.
 */
PK_MUST_USE bool pk_heap_merge_add(struct pk_heap_merge *merge, struct pk_heap_profile *profile,
                                   const struct pk_input *input,
                                   const struct pk_listener *listener);

#endif
