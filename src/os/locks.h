/*
 * locks.h - locks that are held for as long as a descriptor is open.
 *
 * They need no room on the disk, and end with their process. On a local disk they never meet
 * flock(), which scripts take for reasons of their own, as in "flock FILE make".
 */
#ifndef PK_OS_LOCKS_H
#define PK_OS_LOCKS_H

#include "os/descriptors.h"

/*
 * Each sets *fd to what holds the lock, or to -1. EBUSY says that another has it. A signal handler
 * without SA_RESTART ends a wait with EINTR.
 */
int pk_lock_file(const char *path, bool waits, int *fd);

/* A directory has a lock for each number. This never waits. */
int pk_lock_directory(const char *path, int number, int *fd);

#endif
