/* calls.h - the call targets that an outline's lines recorded, as a tree two deep. */
#ifndef PK_ANALYSIS_OUTLINE_CALLS_H
#define PK_ANALYSIS_OUTLINE_CALLS_H

#include "analysis/outline/outline.h"

/*
 * Each fills and links an empty tree whose costs are numbers of calls, and is false if memory runs
 * out. The first has targets below their caller, or below every caller for NULL. The second has
 * callers below their target.
 */
PK_MUST_USE bool pk_find_calls_from(const struct pk_outline *outline,
                                    const struct pk_outline_function *caller,
                                    struct pk_call_tree *calls);
PK_MUST_USE bool pk_find_calls_to(const struct pk_outline *outline,
                                  const struct pk_outline_function *target,
                                  struct pk_call_tree *calls);

#endif
