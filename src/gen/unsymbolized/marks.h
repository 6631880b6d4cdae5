/* marks.h - which of the binary's ranges of code some samples touch, and how. */
#ifndef PK_GEN_UNSYMBOLIZED_MARKS_H
#define PK_GEN_UNSYMBOLIZED_MARKS_H

#include "base/threads.h"
#include "gen/binary/binary.h"
#include "gen/count/stacks.h"

enum pk_mark {
    PK_IS_LEFT = 1 << 0,    /* by a branch, or a call in a stack */
    PK_IS_REACHED = 1 << 1, /* by a branch */
    PK_HAS_RUN = 1 << 2,    /* in part, at least */
    PK_STARTS_A_RUN = 1 << 3,
};

/* Returns an array with the marks of each of binary->ranges, or NULL if memory runs out. */
atomic_uchar *pk_mark_code(const struct pk_binary *binary, const struct pk_stacks *stacks,
                           const pk_edge_list *ranges, const pk_edge_list *branches);

#endif
