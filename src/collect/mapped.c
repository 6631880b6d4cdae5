#include "collect/mapped.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>

/* With this before it, a cell's name is that of a file in the spool. */
#define CELL_PREFIX "cell."

struct cell {
    const char *path, *file, *old, *old_file;
    const char *name; /* that the file first had */
};

void pk_prober_free(struct pk_prober *prober)
{
    if (prober->is_open)
        close(prober->inotify);
    free(prober->kept.items);
}

bool pk_is_cell(const char *name)
{
    return strncmp(name, CELL_PREFIX, strlen(CELL_PREFIX)) == 0 &&
           pk_name_before_spooling(name + strlen(CELL_PREFIX));
}

static int open_prober(struct pk_prober *prober)
{
    if (!prober->is_open)
        prober->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    prober->is_open = prober->inotify >= 0;
    return prober->is_open ? 0 : errno;
}

/* Forgets the folders that have gone. Returns whether the one with this watch is among them. */
static bool read_deletions(struct pk_prober *prober, int watch)
{
    bool has_gone = false;
    struct inotify_event event; /* one about the watched folder itself has no name after it */
    while (read(prober->inotify, &event, sizeof event) == sizeof event) {
        has_gone |= event.wd == watch && event.mask & IN_DELETE_SELF;
        size_t count = 0;
        for (size_t i = 0; i < prober->kept.count; i++)
            if (prober->kept.items[i].watch != event.wd && !(event.mask & IN_Q_OVERFLOW))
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
        .name = pk_name_before_spooling(strrchr(path, '/') + 1 + strlen(CELL_PREFIX)),
    };
    return cell->file && cell->old && cell->old_file ? 0 : ENOMEM;
}

static int make_cell(struct pk_spool *spool, const char *name, struct cell *cell)
{
    const char *path = "";
    int errnum = pk_spool_new_path(spool, name, &path);
    if (errnum)
        return errnum;
    path = pk_spool_printf(spool, "%s/" CELL_PREFIX "%s", spool->path, strrchr(path, '/') + 1);
    errnum = name_cell(spool, path, cell);
    if (errnum)
        return errnum;
    return mkdir(cell->path, ACCESSPERMS) == 0 ? 0 : errno;
}

/*
 * Deletes the empty CELL/old. Holding it open meanwhile checks the method itself: a kernel that
 * reported the deletion at once would prove nothing by it.
 */
static int delete_old(struct pk_prober *prober, const struct cell *cell)
{
    struct stat status;
    if (stat(cell->path, &status) != 0)
        return errno;
    int watch = inotify_add_watch(prober->inotify, cell->old, IN_DELETE_SELF);
    if (watch < 0)
        return errno == ENOSPC ? EMFILE : errno; /* it is the watches that have run out */
    int fd = open(cell->old, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return errno;
    int errnum = rmdir(cell->old) == 0 ? 0 : errno;
    if (read_deletions(prober, watch))
        errnum = EOPNOTSUPP;
    close(fd);
    if (errnum || read_deletions(prober, watch))
        return errnum;
    struct pk_kept_folder kept = {.watch = watch, .cell = status.st_ino};
    return PK_VEC_PUSH(&prober->kept, kept) ? EBUSY : ENOMEM;
}

/* Steps 2 and 3, of which a kill may have left some done. The cell may even have no file yet. */
static int probe(struct pk_prober *prober, struct pk_spool *spool, const struct cell *cell)
{
    if (link(cell->old_file, cell->file) != 0 && errno != EEXIST && errno != ENOENT)
        return errno;
    if (unlink(cell->old_file) != 0 && errno != ENOENT)
        return errno;
    int errnum = delete_old(prober, cell);
    if (!errnum)
        errnum = pk_spool_take(spool, cell->file, cell->name);
    rmdir(cell->path);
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
    if (mkdir(cell.old, ACCESSPERMS) == 0 && rename(path, cell.old_file) == 0)
        return probe(prober, spool, &cell);
    errnum = errno;
    rmdir(cell.old);
    rmdir(cell.path);
    return errnum;
}

static bool is_kept(struct pk_prober *prober, const struct cell *cell)
{
    struct stat status;
    if (stat(cell->path, &status) != 0)
        return false;
    read_deletions(prober, -1);
    for (size_t i = 0; i < prober->kept.count; i++)
        if (prober->kept.items[i].cell == status.st_ino)
            return true;
    return false;
}

int pk_revisit_cell(struct pk_prober *prober, struct pk_spool *spool, struct pk_folder_entry entry)
{
    if (rmdir(entry.path) == 0)
        return 0;
    struct cell cell;
    int errnum = open_prober(prober);
    if (!errnum)
        errnum = name_cell(spool, entry.path, &cell);
    if (errnum)
        return errnum;
    if (access(cell.old, F_OK) == 0)
        return probe(prober, spool, &cell);
    if (errno != ENOENT)
        return errno;
    if (is_kept(prober, &cell))
        return EBUSY;
    struct cell outer;
    errnum = make_cell(spool, cell.name, &outer);
    if (errnum)
        return errnum;
    return rename(cell.path, outer.old) == 0 ? probe(prober, spool, &outer) : errno;
}
