/*
 * conflicts.h - the files of a batch that give a function another shape than the rest.
 *
 * A merge keeps only the shape with more counts (shapes.h), and which that is depends on runs that
 * are yet to come. So a collector must drop none, and leaves out whole files instead. A record
 * without counts has nothing to lose, and conflicts with no other.
 */
#ifndef PK_COLLECT_CONFLICTS_H
#define PK_COLLECT_CONFLICTS_H

#include "profile/load.h"

/*
 * merged is the unfinished merge of the inputs. This sets faults, by input, so that those without
 * one agree. An output comes first and has its way; after it, the shapes that won the merge do.
 */
struct pk_error *pk_find_conflicts(const struct pk_inputs *inputs, bool has_output,
                                   const struct pk_instr_profile *merged,
                                   const struct pk_load_options *options);

#endif
