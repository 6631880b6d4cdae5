/* callers.h - the first level of pk_find_callers(), for every function of an outline at once. */
#ifndef PK_ANALYSIS_OUTLINE_CALLERS_H
#define PK_ANALYSIS_OUTLINE_CALLERS_H

#include "analysis/outline/outline.h"

/* Between them, a function's callers and the count that has none make its total. */
struct pk_callers {
    struct pk_caller {
        uint32_t function; /* its number */
        uint64_t count;    /* not 0 */
    } *items;              /* by falling count */
    size_t count;
    uint64_t uncalled;
};

/* By the number of the function. The outline must have a tree. NULL if memory runs out. */
struct pk_callers *pk_find_direct_callers(const struct pk_outline *outline, struct pk_arena *arena);

#endif
