/*
 * lock.h - taking turns at a file that is replaced by renaming.
 *
 * Two jobs that each read a profile, add to it and replace it would lose one's counts. So each
 * locks the file before it reads.
 */
#ifndef PK_IO_LOCK_H
#define PK_IO_LOCK_H

#include "base/error.h"
#include "os/locks.h"

struct pk_lock {
    int fd;                  /* -1 if nothing is held */
    struct pk_status status; /* of the file when the turn began; zeros if there was none */
};

/*
 * Holds nothing, and succeeds, if path is no regular file that this user may write, or if its file
 * system has no locks. If another has the lock, tells the listener and waits; a signal handler
 * without SA_RESTART ends that wait with an error.
 */
struct pk_error *pk_lock_take(struct pk_lock *lock, const char *path,
                              const struct pk_listener *listener);

/* Like pk_lock_take(), but false at once, holding nothing, if another has the lock. */
bool pk_lock_try(struct pk_lock *lock, const char *path);

/* An error if a program that takes no lock has changed or replaced the file since. */
struct pk_error *pk_lock_check(const struct pk_lock *lock, const char *path);

void pk_lock_release(struct pk_lock *lock);

#endif
