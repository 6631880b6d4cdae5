/*
 * places.h - telling which branches and decisions are the same one of the source.
 *
 * Each use of a macro has branches of its own. So a branch is known by the chain of expansions
 * that leads to it, and by its range.
 */
#ifndef PK_COVERAGE_COUNT_PLACES_H
#define PK_COVERAGE_COUNT_PLACES_H

#include "coverage/count/file.h"

/* Notes the branches and decisions of an instance that are in a file, or are expanded from it. */
void pk_cov_place_items(struct pk_cov_counter *counter, const struct pk_cov_member *member,
                        const struct pk_cov_file *file);

/* Turns what was noted into the counter's branches and decisions: one for each place, in order. */
void pk_cov_unite_items(struct pk_cov_counter *counter);

/*
 * The branches of a file as LLVM's lcov has them: by line, with those of a macro where it is used.
 * If it unifies, those that start at one place add up, as do all within one use of a macro.
 */
const struct pk_cov_region *pk_cov_llvm_branches(struct pk_cov_counter *counter,
                                                 const struct pk_cov_listing *listing, bool unifies,
                                                 size_t *count);

#endif
