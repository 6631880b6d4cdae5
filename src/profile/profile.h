/*
 * profile.h - a profile of any kind: what load.h makes, passes change, and save.h and the views
 * take.
 *
 * It is also the handle that callers of the library hold. They may share it between threads, so the
 * library changes only copies.
 */
#ifndef PK_PROFILE_PROFILE_H
#define PK_PROFILE_PROFILE_H

#include "input/identify.h"
#include "instr/profile.h"
#include "memprof/profile.h"
#include "sample/profile.h"

/* What no pass changes, so that copies need not copy it. */
struct pk_shared {
    atomic_size_t nusers;
    struct pk_functions functions; /* its table of names serves every kind */
    struct pk_map other_names;     /* by MD5: those that did not come from samples */
    struct pk_heap_profile heap;
    struct pk_heap_stacks stacks;
};

/* Once loaded it has samples, or else counters, and with those perhaps a heap profile. */
struct pk_profile {
    struct pk_sample_profile *samples;
    struct pk_instr_profile *instr;
    const struct pk_heap_profile *heap;
    const struct pk_heap_stacks *stacks;
    struct pk_shared *shared;
    size_t ninputs;
    unsigned nthreads; /* as its load asked for, and so for its passes; 0 to choose */
    bool is_blank;     /* its inputs were empty, so it passes for any kind */
};

/*
 * An empty profile for pk_profile_free(), or NULL if memory runs out. like may be NULL. If it is
 * not, the two have one table of names, and counters may be merged into only one of them.
 */
struct pk_profile *pk_profile_new(const struct pk_profile *like);

/* Gives an empty profile an empty tree of samples. False if memory runs out. */
PK_MUST_USE bool pk_profile_add_samples(struct pk_profile *profile);

/* It has counts of its own, and may outlive the source. NULL if memory runs out. */
struct pk_profile *pk_profile_copy(const struct pk_profile *source);

/*
 * Prepares pk_profile_name(), with the profile's own names and those of the functions in binaries.
 * It takes time that a merge does not need to spend.
 */
struct pk_error *pk_profile_index_names(struct pk_profile *profile, const char *const *binaries,
                                        size_t nbinaries);

/* Learns the names that another has beside its samples. False if memory runs out. */
PK_MUST_USE bool pk_profile_name_like(struct pk_profile *profile, const struct pk_profile *other);

/* NULL if only the MD5 is known. */
const struct pk_name *pk_profile_name(const struct pk_profile *profile, uint64_t md5);

#endif
