/* pair.h - reading two profiles of one kind, each a file, a pipe or a directory. */
#ifndef PK_ANALYSIS_COMPARE_PAIR_H
#define PK_ANALYSIS_COMPARE_PAIR_H

#include "input/identify.h"
#include "profile/profile.h"

struct pk_pair_options {
    enum pk_kind kind; /* unknown to go by content */
    struct pk_sample_read_options reading;
    const struct pk_target *first_target; /* if the first will be written; else NULL */
    bool leaves_second_unmerged;          /* so its records keep their order and repeats */
    const struct pk_listener *listener;
};

struct pk_pair {
    const char *paths[2];
    enum pk_kind kind;
    struct pk_instr_profile *instr[2];    /* both of these, */
    struct pk_sample_profile *samples[2]; /* or both of these */
    struct pk_instr_merge *merges[2];
    struct pk_functions functions;
    struct pk_instr_profile unmerged;
    struct pk_inputs inputs[2];
};

/* An empty file is an empty profile of the other's kind. Free the pair even if this fails. */
struct pk_error *pk_pair_read(struct pk_pair *pair, const char *first, const char *second,
                              const struct pk_pair_options *options);
void pk_pair_free(struct pk_pair *pair);

static inline enum pk_kind pk_family_of_pair(const struct pk_pair *pair)
{
    return pair->kind == PK_KIND_SAMPLE ? PK_KIND_SAMPLE : PK_KIND_INSTR;
}

/* Whether an instrumentation profile has records, but none of this set; see pk_is_compared(). */
bool pk_pair_lacks(const struct pk_pair *pair, size_t side, bool context_sensitive);

enum pk_likeness {
    PK_SAME_COUNTERS = 1 << 0, /* the kind of instrumentation, or probes against lines */
    PK_SAME_LAYOUT = 1 << 1,   /* both have contexts, or neither */
};

/* An error that names both kinds, unless the profiles are as alike as needed. */
struct pk_error *pk_pair_check(const struct pk_pair *pair, unsigned needed);

#endif
