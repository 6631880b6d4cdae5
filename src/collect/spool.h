/*
 * spool.h - the private folder into which finished raw profiles are moved before they are counted.
 *
 * Moving a file frees its name for the next process, and puts it where no writer will look. What is
 * in the spool has not been counted, unless a journal says so (journal.h).
 */
#ifndef PK_COLLECT_SPOOL_H
#define PK_COLLECT_SPOOL_H

#include <sys/stat.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"
#include "base/writers.h"

struct pk_spooled {
    const char *path;
    struct stat status; /* when it was last found finished */
};

/* It lasts for one round. Zeroed at first, but for the first three. */
struct pk_spool {
    const char *directory; /* of the raw profiles; absolute, and without links */
    double idle_seconds;   /* after which unknown writers count as gone; negative for never */
    const struct pk_listener *listener;

    dev_t device; /* of the directory */
    ino_t inode;
    const char *path;
    PK_VEC(struct pk_spooled) finished; /* oldest first */
    uint64_t nbytes;                    /* of those */
    size_t nbusy, nunknown;             /* files that were left, for their writers */
    struct pk_error *refusal; /* the first file or folder that was left for lack of permission */
    struct pk_mappings mappings;
    struct pk_arena arena;
};

/* NULL if memory runs out. It lasts as long as the spool. */
const char *pk_spool_printf(struct pk_spool *spool, const char *format, ...) PK_PRINTF(2, 3);

struct pk_error *pk_spool_open(struct pk_spool *spool);

/* Moves the directory's finished raw profiles in, and lists all that it then has. */
struct pk_error *pk_spool_fill(struct pk_spool *spool);

/* A path in the spool that nothing has, and that will be listed. */
struct pk_error *pk_spool_new_path(struct pk_spool *spool, const char *name, const char **path);

/* Whether no listed file has changed or gained a writer, as one that was just being opened can. */
bool pk_spool_is_still(struct pk_spool *spool);

/* Moves a file that cannot be counted to where the user will find it. */
struct pk_error *pk_spool_set_aside(struct pk_spool *spool, const char *path);

/* Removes the folder if it is empty. */
void pk_spool_close(struct pk_spool *spool);

#endif
