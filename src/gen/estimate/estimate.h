/*
 * estimate.h - ranges and calls from samples that have no branch records.
 *
 * Such samples say where the time went, and compilers want to know how often code ran. Three things
 * lead from one to the other: what each kind of instruction costs (rates.h), that what enters a
 * block must leave it (flow.h), and that a function is entered as often as it is called (calls.h).
 * Each needs the counts that the others give, so they take turns for some rounds.
 *
 * The constants in this folder were fitted to the true counts of Lua, Duktape, bzip2 and a C++
 * program.
 */
#ifndef PK_GEN_ESTIMATE_ESTIMATE_H
#define PK_GEN_ESTIMATE_ESTIMATE_H

#include "gen/binary/binary.h"
#include "gen/count/edges.h"

/*
 * hits and callers are the steps and branches of sample_counts.h. This fills the two empty lists,
 * and marks the functions that ran. False if memory runs out.
 */
PK_MUST_USE bool pk_estimate(const struct pk_binary *binary, const pk_edge_list *hits,
                             const pk_edge_list *callers, pk_edge_list *ranges,
                             pk_edge_list *branches);

#endif
