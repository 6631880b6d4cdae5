/*
 * spool.h - the private names to which finished raw profiles are moved before they are counted.
 *
 * Moving a file frees its name for the next process, and puts it where no writer will look. What is
 * in the spool has not been counted, unless a journal says so (journal.h).
 *
 * The spool is a folder in the directory, with the journal in it. A full disk has room for neither,
 * but a rename seldom needs any. So a cramped spool renames files in the directory itself, to names
 * with a tag, and keeps the journal in an annex: a folder with the same tag, beside the output. The
 * annex exists for as long as any name has its tag, so a collector that cannot find it knows that
 * the files were meant for another output. Only a crash should bind them to one, so a round takes
 * the tag off the files that it leaves (untag.h).
 */
#ifndef PK_COLLECT_SPOOL_H
#define PK_COLLECT_SPOOL_H

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"
#include "io/walk.h"

#define PK_DAMAGED_NAME "profkit-damaged"

struct pk_spooled {
    const char *path;
    struct pk_status status; /* when it was last found finished */
};

/* It lasts for one round. Zeroed at first, but for the first three. */
struct pk_spool {
    const char *directory; /* of the raw profiles; absolute, and without links */
    const char *output_folder;
    bool is_cramped;

    uint64_t device, inode; /* of the directory */
    const char *path, *annex;
    const char *tag; /* the name of the annex, which tagged names start with */
    bool has_annex;
    bool is_full;                       /* a step failed for lack of room in the directory */
    PK_VEC(struct pk_spooled) finished; /* oldest first */
    uint64_t nbytes;                    /* of those */
    struct pk_arena arena;
};

/* NULL if memory runs out. It lasts as long as the spool. */
const char *pk_spool_printf(struct pk_spool *spool, const char *format, ...) PK_PRINTF(2, 3);

/* The error for a failed step in the directory. It sets is_full if that is the cause. */
struct pk_error *pk_spool_failure(struct pk_spool *spool, const char *path, int errnum);

struct pk_error *pk_sync_folder(const char *path);

/* Neither minds a missing file. The first then zeroes *status. */
struct pk_error *pk_look_at(const char *path, struct pk_status *status);
struct pk_error *pk_discard(const char *path);

/* A folder's entries in the order of their names, with paths that last as long as the spool. */
struct pk_folder_entry {
    const char *path, *name;
};
typedef PK_VEC(struct pk_folder_entry) pk_folder_entry_list;

/* Returns 0 or an errno. A folder that does not exist has no entries. */
int pk_spool_list(struct pk_spool *spool, const char *folder, pk_folder_entry_list *entries);

struct pk_error *pk_spool_open(struct pk_spool *spool);

/* Removes the folder and the annex if they are no longer needed. */
void pk_spool_close(struct pk_spool *spool);

/* The name that a file in the folder, or one with the tag, first had. NULL for any other name. */
const char *pk_name_before_spooling(const char *name);
const char *pk_name_before_tagging(const struct pk_spool *spool, const char *name);

/* Sets *path to one in the folder that nothing has. Returns 0 or an errno. */
int pk_spool_new_path(struct pk_spool *spool, const char *name, const char **path);

/* Moves a file in. Returns 0 or an errno. */
int pk_spool_take(struct pk_spool *spool, const char *path, const char *name);

/* Moves a file that cannot be counted to where the user will find it. */
struct pk_error *pk_spool_set_aside(struct pk_spool *spool, const char *path, const char **moved);

/* The message with each listed file under its own name, as if in the directory. Never NULL. */
const char *pk_spool_unhide(struct pk_spool *spool, const char *message);

#endif
