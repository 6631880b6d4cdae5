/* save.h - the one way from a profile to a file: choose the version, adapt to it, and write. */
#ifndef PK_PROFILE_SAVE_H
#define PK_PROFILE_SAVE_H

#include "instr/pseudo.h"
#include "instr/target.h"
#include "memprof/summary.h"
#include "profile/destination.h"
#include "profile/profile.h"
#include "sample/format/write.h"

struct pk_save_options {
    /* Counters take only its encoding: they are text for text, and indexed for any other. */
    struct pk_sample_write_options writing;
    struct pk_target target;
    struct pk_heap_thresholds thresholds; /* for the summary of a heap profile */
    bool as_heap_yaml;                    /* which has nothing but the heap profile */
};

#define PK_DEFAULT_SAVE_OPTIONS                          \
    {.writing = {.encoding = PK_SAMPLE_EXTENSIBLE,       \
                 .summary_merges_contexts = true,        \
                 .gcc_version = PK_DEFAULT_GCC_VERSION}, \
     .thresholds = PK_DEFAULT_HEAP_THRESHOLDS}

/* Each of these changes the profile to fit, and warns of all that is lost. path names the sink. */
struct pk_error *pk_profile_encode(struct pk_profile *profile,
                                   const struct pk_save_options *options, const char *path,
                                   struct pk_sink *sink, const struct pk_listener *listener);
struct pk_error *pk_profile_save(struct pk_profile *profile, const struct pk_save_options *options,
                                 struct pk_destination *destination,
                                 const struct pk_listener *listener);

/* What the compiler that will read the counters knows of pseudo counts. */
enum pk_pseudo_form pk_pseudo_form_for(const struct pk_profile *profile, struct pk_target target);

#endif
