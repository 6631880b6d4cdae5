/*
 * handle.h - the profiles that callers hold.
 *
 * Callers may share them between threads, so they never change. Passes, writers and comparisons all
 * reorder what they are given, so they are given copies. A copy has its own counts, and borrows the
 * names and the heap profile from the handle that was read, which it keeps alive.
 */
#ifndef PK_API_HANDLE_H
#define PK_API_HANDLE_H

#include "analysis/compare/pair.h"

struct pk_handle {
    struct pk_profile profile; /* first, since callers hold its address */
    struct pk_handle *owner;   /* of the names; itself, unless it is a copy */
    atomic_size_t nusers;      /* of those names, itself among them */
    bool is_blank;             /* its inputs were empty, so it passes for any kind */
};

static inline struct pk_handle *pk_handle_of(const struct pk_profile *profile)
{
    return (struct pk_handle *)profile;
}

/* Zeroed. NULL if memory runs out. */
struct pk_profile *pk_handle_new(void);

/* target is NULL unless counters will be written. The caller frees the copy, even on failure. */
struct pk_error *pk_handle_copy(const struct pk_profile *source, const struct pk_target *target,
                                const struct pk_listener *listener, struct pk_profile **copy);

/* Gives made to the caller or, if there is an error, frees it. Returns err. */
struct pk_error *pk_handle_deliver(struct pk_error *err, struct pk_profile *made,
                                   struct pk_profile **result);

/* NULL if only the MD5 is known. */
const char *pk_handle_name(const struct pk_profile *profile, uint64_t md5);

/* Copies two profiles of one kind into a pair, which only borrows. The caller frees the copies. */
struct pk_error *pk_handle_pair(const struct pk_profile *const sources[2],
                                const struct pk_listener *listener, struct pk_profile *copies[2],
                                struct pk_pair *pair);

/* path only names the sink in messages. */
struct pk_error *pk_handle_write(const struct pk_profile *profile,
                                 const struct pk_write_options *options, const char *path,
                                 struct pk_sink *sink, const struct pk_listener *listener);

#endif
