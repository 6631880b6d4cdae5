/*
 * call.h - from a caller's thread into the rest of the code, and back.
 *
 * That code is written for a program's main thread: it recurses as deep as a profile nests, counts
 * on the C locale, and may write to a closed pipe. A caller's thread promises none of this, so each
 * call runs on a new one that does. Notes wait until it has ended, to be given on the caller's.
 */
#ifndef PK_API_CALL_H
#define PK_API_CALL_H

#include "base/arena.h"
#include "base/error.h"
#include "base/ratio.h"
#include "base/threads.h"
#include "profile/profile.h"

/* Copies a struct that starts with its size, from a caller who may know an older or newer one. */
struct pk_error *pk_take_sized(void *ours, size_t nbytes, const void *theirs);

typedef struct pk_error *pk_call_work(void *job, const struct pk_listener *listener);

/* Fills ours from the caller's options, which may be NULL, and does the work. last_flag is 0 if
 * there is none. */
struct pk_error *pk_call(pk_call_work *work, void *job, void *ours, size_t nbytes,
                         const void *theirs, uint64_t last_flag);

/* For a job with a member named options. */
#define PK_CALL(work, job, theirs, last_flag) \
    pk_call(work, job, &(job)->options, sizeof((job)->options), theirs, last_flag)

/* The decimal number that a weight was most likely written as, so 0.1 is exactly a tenth. */
struct pk_error *pk_take_weight(double weight, struct pk_ratio *ratio);

/* Standard input and output are the caller's, so "-" names a file. */
static inline const char *pk_take_path(const char *path)
{
    return path && strcmp(path, "-") == 0 ? "./-" : path;
}

/* NULL if memory runs out. */
const char **pk_take_paths(const char *const *paths, size_t count, struct pk_arena *arena);

/* Gives made to the caller or, if there is an error, frees it. Returns err. */
static inline struct pk_error *pk_deliver(struct pk_error *err, struct pk_profile *made,
                                          struct pk_profile **result)
{
    if (err)
        pk_profile_free(made);
    *result = err ? NULL : made;
    return err;
}

/* NULL if only the MD5 is known. */
static inline const char *pk_name_for_caller(const struct pk_profile *profile, uint64_t md5)
{
    const struct pk_name *name = pk_profile_name(profile, md5);
    return name ? name->text : NULL;
}

/* What messages call the two profiles of a call. */
#define PK_CALLERS_PAIR {{"the first profile", "the second profile"}}

/* An error unless it is 0 or a release of LLVM that profkit knows. */
struct pk_error *pk_check_release(uint32_t release);

static inline unsigned pk_take_nthreads(size_t nthreads)
{
    return (unsigned)PK_MIN(nthreads, PK_MAX_THREADS);
}

#endif
