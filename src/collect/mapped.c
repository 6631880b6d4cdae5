#include "collect/mapped.h"

#include "os/deletions.h"
#include <errno.h>

/* With this before it, a cell's name is that of a file in the spool. */
#define CELL_PREFIX "cell."

struct cell {
    const char *path, *file, *old, *old_file;
    const char *name; /* that the file first had */
};

void pk_prober_free(struct pk_prober *prober)
{
    if (prober->is_open)
        pk_close(prober->inotify);
    free(prober->kept.items);
}

bool pk_is_cell(const char *name)
{
    return strncmp(name, CELL_PREFIX, strlen(CELL_PREFIX)) == 0 &&
           pk_name_before_spooling(name + strlen(CELL_PREFIX));
}

static int open_prober(struct pk_prober *prober)
{
    int errnum = prober->is_open ? 0 : pk_open_deletions(&prober->inotify);
    prober->is_open = !errnum;
    return errnum;
}

/* Forgets the folders that have gone. Returns whether the one with this watch is among them. */
static bool read_deletions(struct pk_prober *prober, int watch)
{
    bool has_gone = false;
    bool is_deleted;
    for (int ended; pk_next_ended_watch(prober->inotify, &ended, &is_deleted);) {
        has_gone |= ended == watch && is_deleted;
        size_t count = 0;
        for (size_t i = 0; i < prober->kept.count; i++)
            if (prober->kept.items[i].watch != ended && ended != PK_ALL_WATCHES)
                prober->kept.items[count++] = prober->kept.items[i];
        prober->kept.count = count;
    }
    return has_gone;
}

static int name_cell(struct pk_spool *spool, const char *path, struct cell *cell)
{
    if (!path)
        return ENOMEM;
    *cell = (struct cell){
        .path = path,
        .file = pk_spool_printf(spool, "%s/file", path),
        .old = pk_spool_printf(spool, "%s/old", path),
        .old_file = pk_spool_printf(spool, "%s/old/file", path),
        .name = pk_name_before_spooling(pk_base_name(path) + strlen(CELL_PREFIX)),
    };
    return cell->file && cell->old && cell->old_file ? 0 : ENOMEM;
}

static int make_cell(struct pk_spool *spool, const char *name, struct cell *cell)
{
    const char *path = "";
    int errnum = pk_spool_new_path(spool, name, &path);
    if (errnum)
        return errnum;
    path = pk_spool_printf(spool, "%s/" CELL_PREFIX "%s", spool->path, pk_base_name(path));
    errnum = name_cell(spool, path, cell);
    return errnum ? errnum : pk_make_directory(cell->path);
}

/*
 * Deletes the empty CELL/old. Holding it open meanwhile checks the method itself: a kernel that
 * reported the deletion at once would prove nothing by it.
 */
static int delete_old(struct pk_prober *prober, const struct cell *cell)
{
    struct pk_status status;
    int watch;
    int fd;
    int errnum = pk_status_of(cell->path, &status);
    if (!errnum)
        errnum = pk_watch_for_deletion(prober->inotify, cell->old, &watch);
    if (!errnum)
        errnum = pk_open(cell->old, PK_TO_HOLD, &fd);
    if (errnum)
        return errnum;
    errnum = pk_remove_directory(cell->old);
    if (read_deletions(prober, watch))
        errnum = EOPNOTSUPP;
    pk_close(fd);
    if (errnum || read_deletions(prober, watch))
        return errnum;
    struct pk_kept_folder kept = {.watch = watch, .cell = status.inode};
    return PK_VEC_PUSH(&prober->kept, kept) ? EBUSY : ENOMEM;
}

/* Steps 2 and 3, of which a kill may have left some done. The cell may even have no file yet. */
static int probe(struct pk_prober *prober, struct pk_spool *spool, const struct cell *cell)
{
    int errnum = pk_link(cell->old_file, cell->file);
    if (errnum && errnum != EEXIST && errnum != ENOENT)
        return errnum;
    errnum = pk_remove_file(cell->old_file);
    if (errnum && errnum != ENOENT)
        return errnum;
    errnum = delete_old(prober, cell);
    if (!errnum)
        errnum = pk_spool_take(spool, cell->file, cell->name);
    pk_remove_directory(cell->path);
    return errnum;
}

int pk_take_if_unmapped(struct pk_prober *prober, struct pk_spool *spool, const char *path,
                        const char *name)
{
    struct cell cell;
    int errnum = open_prober(prober);
    if (!errnum)
        errnum = make_cell(spool, name, &cell);
    if (errnum)
        return errnum;
    errnum = pk_make_directory(cell.old);
    if (!errnum)
        errnum = pk_move(path, cell.old_file);
    if (!errnum)
        return probe(prober, spool, &cell);
    pk_remove_directory(cell.old);
    pk_remove_directory(cell.path);
    return errnum;
}

static bool is_kept(struct pk_prober *prober, const struct cell *cell)
{
    struct pk_status status;
    if (pk_status_of(cell->path, &status) != 0)
        return false;
    read_deletions(prober, -1);
    for (size_t i = 0; i < prober->kept.count; i++)
        if (prober->kept.items[i].cell == status.inode)
            return true;
    return false;
}

int pk_revisit_cell(struct pk_prober *prober, struct pk_spool *spool, struct pk_folder_entry entry)
{
    if (pk_remove_directory(entry.path) == 0)
        return 0;
    struct cell cell;
    int errnum = open_prober(prober);
    if (!errnum)
        errnum = name_cell(spool, entry.path, &cell);
    if (errnum)
        return errnum;
    errnum = pk_check_access(cell.old, PK_EXISTS);
    if (errnum != ENOENT)
        return errnum ? errnum : probe(prober, spool, &cell);
    if (is_kept(prober, &cell))
        return EBUSY;
    struct cell outer;
    errnum = make_cell(spool, cell.name, &outer);
    if (!errnum)
        errnum = pk_move(cell.path, outer.old);
    return errnum ? errnum : probe(prober, spool, &outer);
}
