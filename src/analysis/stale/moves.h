/* moves.h - for each function of a profile, its new name and the new place of each of its sites. */
#ifndef PK_ANALYSIS_STALE_MOVES_H
#define PK_ANALYSIS_STALE_MOVES_H

#include "analysis/stale/mover.h"

struct pk_function_moves {
    const struct pk_definition *profiled;
    const struct pk_definition *old; /* NULL if the old build lacks it, and then nothing moves */
    const struct pk_definition *new; /* NULL if it is gone */
    uint64_t *locations;             /* for each counted site of profiled; NULL if none moves */
};

/* A zeroed struct can be freed. */
struct pk_moves {
    const struct pk_build *profile;
    struct pk_function_moves *functions; /* by the number of profiled */
    struct pk_arena arena;
};

/* The builds must have been matched. The old one may be the profile. False if memory runs out. */
PK_MUST_USE bool pk_find_moves(struct pk_moves *moves, const struct pk_build *profile,
                               const struct pk_build builds[PK_NSIDES], unsigned nthreads);
void pk_moves_free(struct pk_moves *moves);

/* The function must be in the profile. */
static inline const struct pk_function_moves *pk_moves_of(const struct pk_moves *moves,
                                                          uint64_t md5)
{
    return &moves->functions[pk_find_definition(moves->profile, md5)->number];
}

/* As pk_move_site(), for a site that the profile has. */
uint64_t pk_moved_site(const struct pk_moves *moves, const struct pk_function_moves *function,
                       uint64_t location, uint64_t callee);

#endif
