/*
 * mover.h - where each location of one function lies in another build.
 *
 * Lines go by the patch if it has the function's file, and otherwise by their code. Discriminators
 * and probes always go by their code, since a macro or an inline function may have renumbered them.
 */
#ifndef PK_ANALYSIS_STALE_MOVER_H
#define PK_ANALYSIS_STALE_MOVER_H

#include "analysis/stale/by_text.h"

/* The location of what has no like in the new build. */
#define PK_NOWHERE UINT64_MAX

/* One for each thread. Set builds, and leave the rest zero. */
struct pk_mover {
    const struct pk_build *builds; /* the old and the new */
    const struct pk_definition *pair[PK_NSIDES];
    pk_shifts lines, probes, blocks, spare;
    uint32_t line_of_blocks; /* plus 1; or 0 */
    bool is_by_text;
    bool out_of_memory;
    struct pk_aligner by_code;
    struct pk_text_aligner by_text;
};

void pk_mover_free(struct pk_mover *mover);

/* The calls below are about this pair. */
void pk_mover_start(struct pk_mover *mover, const struct pk_definition *old,
                    const struct pk_definition *new);

/* For the site's own count if callee is PK_THE_LINE_ITSELF, or else for its call to an old name. */
uint64_t pk_move_site(struct pk_mover *mover, uint64_t location, uint64_t callee);

/* How many of the old lines have their like in the new function, and how many each side has. */
struct pk_shared_lines {
    size_t count, of[PK_NSIDES];
};

struct pk_shared_lines pk_count_shared_lines(const struct pk_mover *mover);

/* The new name of an old one, which is the same if the old build lacks it. 0 if it has none yet. */
uint64_t pk_new_name_of(const struct pk_build *old, uint64_t md5);

#endif
