/* summarize.h - the summary of a sample profile, and the counts that it makes hot and cold. */
#ifndef PK_SAMPLE_SUMMARIZE_H
#define PK_SAMPLE_SUMMARIZE_H

#include "sample/profile.h"

#define PK_COUNT_NOT_GIVEN UINT64_MAX

/* LLVM's --profile-summary-* options. */
struct pk_summary_settings {
    /* Contexts spread a function's counts thin, which would lower every threshold. */
    bool merges_contexts;
    uint32_t hot_cutoff, cold_cutoff;
    uint64_t hot_count, cold_count; /* these override the cutoffs, unless PK_COUNT_NOT_GIVEN */
};

#define PK_DEFAULT_SUMMARY_SETTINGS   \
    {.merges_contexts = true,         \
     .hot_cutoff = PK_HOT_SHARE,      \
     .cold_cutoff = PK_COLD_SHARE,    \
     .hot_count = PK_COUNT_NOT_GIVEN, \
     .cold_count = PK_COUNT_NOT_GIVEN}

/* For any shares of the total. The result lives in the profile's arena; NULL if memory runs out. */
struct pk_sample_summary *pk_sample_summarize_at(struct pk_sample_profile *profile,
                                                 bool merges_contexts, const uint32_t *shares,
                                                 size_t nshares);

/* The same for the usual shares. */
struct pk_sample_summary *pk_sample_summarize(struct pk_sample_profile *profile,
                                              bool merges_contexts);

/* The same, for a caller that has listed all the contexts with samples, callers first. */
struct pk_sample_summary *pk_sample_summarize_listed(struct pk_sample_profile *profile,
                                                     const pk_node_list *contexts,
                                                     bool merges_contexts);

/* A context whose total is below this is cold. */
struct pk_error *pk_cold_threshold(struct pk_sample_profile *profile,
                                   const struct pk_summary_settings *settings, uint64_t *threshold);

/* The summary that its file had or, failing that, a new one. NULL if memory runs out. */
const struct pk_sample_summary *pk_sample_own_summary(struct pk_sample_profile *profile,
                                                      bool merges_contexts);

/* The smallest count within a share of the total, which rounds up to one that the summary has. */
uint64_t pk_count_at(const struct pk_sample_summary *summary, uint32_t share);

/* The hot or the cold count, by a summary that is at hand. */
struct pk_error *pk_threshold_in(const struct pk_sample_summary *summary,
                                 const struct pk_summary_settings *settings, bool is_hot,
                                 uint64_t *threshold);

/* A count of this or more is hot, by the profile's own summary. */
struct pk_error *pk_hot_threshold(struct pk_sample_profile *profile,
                                  const struct pk_summary_settings *settings, uint64_t *threshold);

#endif
