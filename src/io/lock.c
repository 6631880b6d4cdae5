#include "io/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Returns EAGAIN if another has the lock, EINTR if a signal ended the wait, and otherwise 0. */
static int acquire(struct pk_lock *lock, const char *path, int command)
{
    for (;;) {
        *lock = (struct pk_lock){.fd = -1};
        if (stat(path, &lock->status) != 0 || !S_ISREG(lock->status.st_mode))
            return 0;
        lock->fd = open(path, O_WRONLY | O_CLOEXEC);
        if (lock->fd < 0)
            return 0;
        if (fcntl(lock->fd, command, &(struct flock){.l_type = F_WRLCK}) != 0) {
            int errnum = errno == EACCES ? EAGAIN : errno;
            pk_lock_release(lock);
            return errnum == EAGAIN || errnum == EINTR ? errnum : 0;
        }
        /* The last holder has probably replaced the file, and then the new one needs locking. */
        struct stat locked;
        if (fstat(lock->fd, &locked) != 0 || stat(path, &lock->status) != 0 ||
            is_same_inode(&locked, &lock->status))
            return 0;
        pk_lock_release(lock);
    }
}

bool pk_lock_try(struct pk_lock *lock, const char *path)
{
    return acquire(lock, path, F_OFD_SETLK) == 0;
}

struct pk_error *pk_lock_take(struct pk_lock *lock, const char *path,
                              const struct pk_listener *listener)
{
    if (pk_lock_try(lock, path))
        return NULL;
    pk_note_about(listener, PK_NOTE_REMARK, PK_NO_CODE, path,
                  "waiting for another process that is writing it");
    int errnum = acquire(lock, path, F_OFD_SETLKW);
    return errnum ? pk_error_errno(path, errnum) : NULL;
}

struct pk_error *pk_lock_check(const struct pk_lock *lock, const char *path)
{
    const struct stat *before = &lock->status;
    struct stat now;
    if (!S_ISREG(before->st_mode))
        return NULL;
    if (stat(path, &now) == 0 && is_same_inode(&now, before) && now.st_size == before->st_size &&
        now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
        now.st_mtim.tv_nsec == before->st_mtim.tv_nsec)
        return NULL;
    return pk_errorf(PK_ERR_IO,
                     "%s: another program changed it meanwhile, so nothing was added; try again",
                     path);
}

void pk_lock_release(struct pk_lock *lock)
{
    if (lock->fd >= 0)
        close(lock->fd);
    lock->fd = -1;
}
