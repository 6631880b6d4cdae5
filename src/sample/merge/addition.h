/*
 * addition.h - adding one profile to another, in stages that successive inputs can overlap.
 *
 * The first stage pairs each context of the input with its node in the result. It changes the trie,
 * but no samples. The pairs are dealt into parts by their functions, and each later stage adds the
 * samples of one part. No two stages touch the same data, so each can serve another input.
 */
#ifndef PK_SAMPLE_MERGE_ADDITION_H
#define PK_SAMPLE_MERGE_ADDITION_H

#include "sample/profile.h"

enum { PK_MAX_NPARTS = 8 };

struct pk_node_pair {
    struct pk_node *to;
    const struct pk_node *from;
    size_t ordinal; /* in the walk over the source */
};

/* A pair whose sum saturated, or whose checksums differ. */
struct pk_faulty_pair {
    struct pk_node_pair pair;
    struct pk_tally tally;
};

/* Zeroed at first, but for nparts; then good for one input after another. */
struct pk_addition {
    size_t nparts; /* each further one makes the walk less friendly to the cache */
    PK_VEC(struct pk_node_pair) parts[PK_MAX_NPARTS];
    size_t npairs;
    PK_VEC(struct pk_faulty_pair) faults;
    const struct pk_node *first_with_rival; /* after the last finish; or NULL. See rivals.h. */
    bool out_of_memory;
};

/* Finds or makes a context for each of source's, and adds all that source has beside samples. */
void pk_addition_pair(struct pk_addition *addition, struct pk_sample_profile *profile,
                      const struct pk_sample_profile *source);

/* What it allocates in arena becomes part of the profile. */
void pk_addition_add(struct pk_addition *addition, size_t part, uint64_t weight,
                     struct pk_arena *arena);

/* Tells of overflows, naming path. False if memory ever ran out. */
PK_MUST_USE bool pk_addition_finish(struct pk_addition *addition,
                                    const struct pk_sample_profile *profile, const char *path,
                                    const struct pk_listener *listener);

void pk_addition_free(struct pk_addition *addition);

/*
 * Fills an empty profile with source, but for its stored summary. namer is of the profile's own
 * table of functions, or NULL if the two share one. False if memory runs out.
 */
PK_MUST_USE bool pk_sample_copy(struct pk_sample_profile *profile,
                                const struct pk_sample_profile *source, struct pk_namer *namer);

#endif
