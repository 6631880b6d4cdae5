#include "os/locks.h"

#include <fcntl.h>

static int give_up(int errnum, int *fd)
{
    pk_close(*fd);
    *fd = -1;
    return errnum;
}

int pk_lock_file(const char *path, bool waits, int *fd)
{
    *fd = open(path, O_WRONLY | O_CLOEXEC);
    if (*fd < 0)
        return errno;
    if (fcntl(*fd, waits ? F_OFD_SETLKW : F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0)
        return give_up(errno == EACCES || errno == EAGAIN ? EBUSY : errno, fd);
    return 0;
}

/*
 * A directory cannot be opened for writing, so it takes only shared locks. Whoever has one and then
 * sees no other is alone. Two that come together may both withdraw.
 */
int pk_lock_directory(const char *path, int number, int *fd)
{
    *fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd < 0)
        return errno;
    struct flock ours = {.l_type = F_RDLCK, .l_start = number, .l_len = 1};
    struct flock other = {.l_type = F_WRLCK, .l_start = number, .l_len = 1};
    if (fcntl(*fd, F_OFD_SETLK, &ours) != 0 || fcntl(*fd, F_OFD_GETLK, &other) != 0)
        return give_up(errno, fd);
    return other.l_type == F_UNLCK ? 0 : give_up(EBUSY, fd);
}
