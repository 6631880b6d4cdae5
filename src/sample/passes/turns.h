/*
 * turns.h - visiting functions on several cores, with the result of visiting them in turn.
 *
 * A visit may change a function's contexts and all that lies below them, and may move those up to
 * its base profile. That never puts one function below another unless it was there already. So two
 * visits commute, unless one function has a context somewhere below a context of the other.
 */
#ifndef PK_SAMPLE_PASSES_TURNS_H
#define PK_SAMPLE_PASSES_TURNS_H

#include "sample/passes/call_order.h"

/* visit() is called once for each turn. It, and this, are false if memory runs out. */
PK_MUST_USE bool pk_take_turns(const struct pk_listed_contexts *contexts, unsigned nthreads,
                               bool (*visit)(void *context, unsigned thread, uint32_t turn),
                               void *context);

#endif
