/* profile.h - a profile of any kind, merged from any inputs. */
#ifndef PK_PROFILE_PROFILE_H
#define PK_PROFILE_PROFILE_H

#include "instr/merge/merge.h"
#include "sample/merge/merge.h"

struct pk_load_options {
    enum pk_kind kind; /* unknown to go by content */
    struct pk_sample_read_options reading;
    struct pk_instr_merge_options merging; /* samples take its threads, listener and failure mode */
};

/* For a profile that is only looked at. Text is the target that any mix of versions can become. */
#define PK_LOAD_TO_LOOK                                        \
    {                                                          \
        .reading.discriminator_mask = UINT32_MAX, .merging = { \
            .target.is_text = true,                            \
            .failure_mode = PK_FAIL_WITH_THE_FAULT,            \
            .keeps_vtable_names = true,                        \
            .max_ntraces = PK_DEFAULT_MAX_NTRACES,             \
            .max_trace_length = PK_DEFAULT_MAX_TRACE_LENGTH    \
        }                                                      \
    }

/* It has samples, or else counters, and with those perhaps a heap profile. It must not move. */
struct pk_profile {
    struct pk_sample_profile *samples;
    struct pk_instr_profile *instr;
    const struct pk_heap_profile *heap;
    const struct pk_heap_stacks *stacks;
    size_t ninputs;

    struct pk_instr_merge *merge;
    struct pk_functions functions;
    struct pk_map other_names; /* by MD5: those that did not come from samples */
};

/* An empty file is an empty profile. Free the profile even if this fails. */
struct pk_error *pk_profile_load(struct pk_profile *profile, struct pk_inputs *inputs,
                                 const struct pk_load_options *options);
void pk_profile_unload(struct pk_profile *profile);

/* Learns the names of a binary's functions, for a profile that has only their MD5s. */
struct pk_error *pk_profile_name_from(struct pk_profile *profile, const char *binary);

/* Learns the names that another has beside its samples. False if memory runs out. */
PK_MUST_USE bool pk_profile_name_like(struct pk_profile *profile, const struct pk_profile *other);

/* NULL if only the MD5 is known. */
const struct pk_name *pk_profile_name(struct pk_profile *profile, uint64_t md5);

#endif
