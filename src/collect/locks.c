#include "collect/locks.h"

#include "io/lock.h"

/* A folder may be both one's directory and another's place for an output. */
enum use { FOR_RUNS, FOR_OUTPUT };

static struct pk_error *try_folder(const char *path, enum use use, int *fd)
{
    int errnum = pk_lock_directory(path, (int)use, fd);
    return errnum && errnum != EBUSY ? pk_error_errno(path, errnum) : NULL;
}

struct pk_error *pk_try_directory_lock(const char *directory, int *fd)
{
    return try_folder(directory, FOR_RUNS, fd);
}

/* The folder stands in for an output that does not exist yet, or whose file system has no locks. */
struct pk_error *pk_try_output_lock(const char *output, const char *folder, int *fd)
{
    struct pk_lock lock;
    bool is_free = pk_lock_try(&lock, output);
    *fd = lock.fd;
    if (!is_free || lock.fd >= 0)
        return NULL;
    struct pk_error *err = try_folder(folder, FOR_OUTPUT, fd);
    bool has_appeared = lock.status.type == PK_NO_FILE && pk_check_access(output, PK_EXISTS) == 0;
    if (has_appeared) {
        pk_close(*fd);
        *fd = -1;
    }
    return err;
}
