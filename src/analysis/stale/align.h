/*
 * align.h - lining up two numbered sequences by what their code does, where no text tells.
 *
 * An edit renumbers all that follows it, whether lines, the blocks of one line, or probes. So the
 * answer is a few stretches, each shifted by one distance. Each old item scores for a distance by
 * how well it agrees with the new item there, and a change of distance has a price. Viterbi's
 * algorithm finds the best path. A stretch is then cut back to the items that bear it out.
 */
#ifndef PK_ANALYSIS_STALE_ALIGN_H
#define PK_ANALYSIS_STALE_ALIGN_H

#include "base/sort.h"
#include "base/vec.h"

enum { PK_OLD, PK_NEW, PK_NSIDES };

/* One line, block or probe. Each set has a bit for the hash of each member, and is 0 if unknown. */
struct pk_anchor {
    uint32_t number;
    bool has_unknown_call;
    bool may_be_missing; /* since the new build has its call without a line */
    uint64_t calls;
    uint64_t places; /* columns; for a probe, lines */
    uint64_t shape;  /* a line's discriminators, or a block's kinds of instruction */
};

struct pk_shift {
    uint32_t first, last; /* old numbers */
    int32_t distance;
    int32_t score;
    bool is_edited;     /* the lines' text differs, */
    bool is_reindented; /* or their columns may */
};

/* In order. Neither they nor their images overlap. */
typedef PK_VEC(struct pk_shift) pk_shifts;

/* The one that holds an old number, or NULL. */
const struct pk_shift *pk_find_shift(const pk_shifts *shifts, uint32_t number);

enum pk_sequence { PK_OF_LINES, PK_OF_SAME_BLOCKS, PK_OF_EDITED_BLOCKS, PK_OF_PROBES };

/* A zeroed struct is ready. It keeps its memory from one pair of sequences to the next. */
struct pk_aligner {
    PK_VEC(struct pk_anchor) anchors[PK_NSIDES]; /* by rising number */
    PK_VEC(struct pk_keyed) keyed, votes;
    PK_VEC(uint8_t) steps;
};

/* Replaces shifts. False if memory runs out. */
PK_MUST_USE bool pk_align(struct pk_aligner *aligner, enum pk_sequence sequence, pk_shifts *shifts);
void pk_aligner_free(struct pk_aligner *aligner);

#endif
