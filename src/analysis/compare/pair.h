/* pair.h - two profiles of one kind, side by side. */
#ifndef PK_ANALYSIS_COMPARE_PAIR_H
#define PK_ANALYSIS_COMPARE_PAIR_H

#include "profile/load.h"

struct pk_pair {
    const char *paths[2]; /* for messages */
    enum pk_kind kind;
    struct pk_profile *sides[2];
};

/* Each of these needs the paths set. An empty profile takes the other's kind. Free the pair even if
 * they fail. */
struct pk_error *pk_pair_load(struct pk_pair *pair, struct pk_inputs inputs[2],
                              const struct pk_load_options options[2]);
struct pk_error *pk_pair_copy(struct pk_pair *pair, const struct pk_profile *const sources[2]);
void pk_pair_free(struct pk_pair *pair);

/* Whether an instrumentation profile has records, but none of this set; see pk_is_compared(). */
bool pk_pair_lacks(const struct pk_pair *pair, size_t side, bool context_sensitive);

enum pk_likeness {
    PK_SAME_COUNTERS = 1 << 0, /* the kind of instrumentation, or probes against lines */
    PK_SAME_LAYOUT = 1 << 1,   /* both have contexts, or neither */
};

/* An error that names both kinds, unless the profiles are as alike as needed. */
struct pk_error *pk_pair_check(const struct pk_pair *pair, unsigned needed);

#endif
