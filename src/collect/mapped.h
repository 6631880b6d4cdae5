/*
 * mapped.h - proving that no process has a file on an overlay mapped.
 *
 * There a mapping prevents no lease, and /proc omits the processes of other users and containers.
 * But the kernel remembers the name by which a mapped file was opened, follows it through renames,
 * and keeps its folder in memory even once both are deleted. inotify reports a folder's deletion
 * only when the kernel lets go of it. So:
 *
 *   1. The file moves to CELL/old/file, where CELL is a new folder in the spool.
 *   2. It gets a second name, CELL/file. Its first is deleted, and then CELL/old.
 *   3. If that deletion is reported, nobody has the file, and it leaves the cell.
 *
 * Otherwise CELL is now kept in memory too, as the parent of old. To ask again, CELL becomes the
 * old of a new cell. The file has a name throughout, and the steps can resume after a kill.
 */
#ifndef PK_COLLECT_MAPPED_H
#define PK_COLLECT_MAPPED_H

#include "collect/spool.h"

/* A folder that is kept in memory keeps its room on the disk, so ask only when it has gone. */
struct pk_kept_folder {
    int watch;
    uint64_t cell;
};

/* It lasts from one round to the next. A zeroed struct is ready. */
struct pk_prober {
    bool is_open;
    int inotify;
    PK_VEC(struct pk_kept_folder) kept;
};

void pk_prober_free(struct pk_prober *prober);

bool pk_is_cell(const char *name);

/* Each returns 0 if the spool has taken the file, EBUSY if it stays in a cell, or another errno. */
int pk_take_if_unmapped(struct pk_prober *prober, struct pk_spool *spool, const char *path,
                        const char *name);
int pk_revisit_cell(struct pk_prober *prober, struct pk_spool *spool, struct pk_folder_entry cell);

#endif
