/*
 * attribute.h - from the counts of ranges and branches to the samples of lines or probes.
 *
 * A range gives its count to the lines or probes of its instructions. A branch to the start of a
 * function gives its count to that function's entry, and to a call target on the line that it left.
 */
#ifndef PK_GEN_ATTRIBUTE_ATTRIBUTE_H
#define PK_GEN_ATTRIBUTE_ATTRIBUTE_H

#include "gen/unsymbolized/unsymbolized.h"

struct pk_attribute_options {
    bool zeros_every_function; /* in a profile without contexts, and not only those that ran */
    bool totals_are_sums;      /* of the lines' counts, and not of the instructions' */
    bool infers_tail_calls;
    uint32_t max_tail_calls; /* in a row */
};

/* Each of these adds to unsymbolized->profile. The lines or probes must have been read. */
struct pk_error *pk_attribute_flat(const struct pk_unsymbolized *unsymbolized,
                                   const struct pk_attribute_options *options);
struct pk_error *pk_attribute_contexts_by_lines(const struct pk_unsymbolized *unsymbolized,
                                                const struct pk_attribute_options *options);
struct pk_error *pk_attribute_contexts_by_probes(const struct pk_unsymbolized *unsymbolized,
                                                 const struct pk_attribute_options *options);

/* A step of pk_attribute_flat(), with the pieces of its ranges. False if memory runs out. */
PK_MUST_USE bool pk_leave_out_mixed_lines(const struct pk_scopes *scopes,
                                          const pk_edge_list *pieces,
                                          struct pk_sample_profile *profile);

/* The last step of pk_attribute_flat(), if the profile is for GCC. */
struct pk_error *pk_complete_for_gcc(const struct pk_scopes *scopes,
                                     struct pk_sample_profile *profile);

/* For contexts by lines, once they have their last shape. False if memory runs out. */
PK_MUST_USE bool pk_add_zeros_to_contexts(struct pk_scopes *scopes,
                                          struct pk_sample_profile *profile);

/* Adds the vtables that the sampled loads in a file fell on. only_pid may be PK_EVERY_PROCESS. */
struct pk_error *pk_attribute_data_accesses(const struct pk_unsymbolized *unsymbolized,
                                            const char *path, uint64_t only_pid);

/* Fails if most samples are in code that has only line tables, and warns if some are. */
struct pk_error *pk_check_lines(const struct pk_unsymbolized *unsymbolized);

#endif
