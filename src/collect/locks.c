#include "collect/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "io/lock.h"

/* A folder may be both one's directory and another's place for an output. */
enum byte { DIRECTORY_BYTE, OUTPUT_BYTE };

static struct pk_error *give_up(const char *path, int errnum, int *fd)
{
    close(*fd);
    *fd = -1;
    return errnum ? pk_error_errno(path, errnum) : NULL;
}

/*
 * A folder cannot be opened for writing, so it takes only shared locks. Whoever has one and then
 * sees no other is alone. Two that come together may both withdraw.
 */
static struct pk_error *try_folder(const char *path, enum byte byte, int *fd)
{
    *fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd < 0)
        return pk_error_errno(path, errno);
    struct flock ours = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1};
    struct flock other = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    if (fcntl(*fd, F_OFD_SETLK, &ours) != 0 || fcntl(*fd, F_OFD_GETLK, &other) != 0)
        return give_up(path, errno, fd);
    return other.l_type == F_UNLCK ? NULL : give_up(path, 0, fd);
}

struct pk_error *pk_try_directory_lock(const char *directory, int *fd)
{
    return try_folder(directory, DIRECTORY_BYTE, fd);
}

/* The folder stands in for an output that does not exist yet, or whose file system has no locks. */
struct pk_error *pk_try_output_lock(const char *output, const char *folder, int *fd)
{
    struct pk_lock lock;
    bool is_free = pk_lock_try(&lock, output);
    *fd = lock.fd;
    if (!is_free || lock.fd >= 0)
        return NULL;
    struct pk_error *err = try_folder(folder, OUTPUT_BYTE, fd);
    bool has_appeared = !lock.status.st_mode && access(output, F_OK) == 0;
    return *fd >= 0 && has_appeared ? give_up(output, 0, fd) : err;
}
