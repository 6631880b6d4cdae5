/*
 * decisions.h - modified condition/decision coverage (MC/DC).
 *
 * The conditions of a decision form a graph, in which each value of a condition leads to the next
 * one or to the result. A test vector is a path through it, and a run sets one bit for each path
 * that it takes. A condition is covered if two vectors differ in it alone, and in their result.
 */
#ifndef PK_COVERAGE_MAPPING_DECISIONS_H
#define PK_COVERAGE_MAPPING_DECISIONS_H

#include "coverage/mapping/instance.h"

/* Makes the instance's decisions from what the decoder noted. False if memory runs out. */
PK_MUST_USE bool pk_cov_find_decisions(const struct pk_cov_decoder *decoder,
                                       const struct pk_record *counts, struct pk_arena *arena,
                                       struct pk_cov_instance *instance);

/* Makes one of several that have one shape, with the vectors of all. False if memory runs out. */
PK_MUST_USE bool pk_cov_unite_decisions(const struct pk_cov_decision *decisions, size_t count,
                                        struct pk_arena *arena, struct pk_cov_decision *united);

#endif
