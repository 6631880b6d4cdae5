/*
 * job.h - one run of gen: a profile of each of its binaries, and the sum of those.
 *
 * The recordings are read once for all. Each binary's profile is then finished by itself, since the
 * compiler inlines within one binary only.
 */
#ifndef PK_GEN_JOB_JOB_H
#define PK_GEN_JOB_JOB_H

#include "gen/job/gen.h"

struct pk_binary_paths {
    const char *binary;
    const char *debug, *dwp; /* or NULL */
};

struct pk_gen_member {
    struct pk_gen gen;
    struct pk_gen_options options;
    const struct pk_listener *job_listener;
    struct pk_listener listener; /* puts the binary's path before each note */
    bool has_samples;
};

struct pk_gen_job {
    struct pk_gen_member *members; /* one for each distinct binary */
    size_t count;
    const struct pk_listener *listener;
    struct pk_sample_profile *profile; /* the result */
    uint32_t gcc_version;              /* that it is made for, if it is for GCC */
    struct pk_functions functions;     /* of the sum, if there are several */
    struct pk_sample_profile *sum;
};

/*
 * Reads the binaries, whose paths replace those in the options, and takes the inputs as far as an
 * unsymbolized profile. Only recordings serve several binaries. It must be freed even if this
 * fails.
 */
struct pk_error *pk_gen_job_read(struct pk_gen_job *job, const struct pk_gen_options *options,
                                 const struct pk_binary_paths *binaries, size_t nbinaries,
                                 const struct pk_listener *listener);

/* Makes the profile. A binary without samples gets a warning, if another has some. */
struct pk_error *pk_gen_job_build(struct pk_gen_job *job);

/* Tells the listener how many samples were read, used and dropped. */
void pk_gen_job_summarize(const struct pk_gen_job *job);

void pk_gen_job_free(struct pk_gen_job *job);

#endif
