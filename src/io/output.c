#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/walk.h"

enum { MAX_LINK_HOPS = 40, NEW_FILE_MODE = 0666, MAX_NAME_ATTEMPTS = 1000 };

/* The name of a file in the same directory as path. */
static char *sibling(const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    char *result;
    int directory_length = slash && name[0] != '/' ? (int)(slash + 1 - path) : 0;
    return asprintf(&result, "%.*s%s", directory_length, path, name) < 0 ? NULL : result;
}

/* Unlike realpath(), this also follows a link whose target does not exist yet. */
static char *follow_links(const char *path)
{
    char *current = strdup(path);
    for (int hop = 0; current && hop < MAX_LINK_HOPS; hop++) {
        char link[PATH_MAX];
        ssize_t length = readlink(current, link, sizeof link - 1);
        if (length < 0)
            break;
        link[length] = '\0';
        char *next = sibling(current, link);
        free(current);
        current = next;
    }
    return current;
}

char *pk_absolute_target(const char *path)
{
    char *target = follow_links(path);
    char *directory = target ? sibling(target, ".") : NULL;
    char *real = directory ? realpath(directory, NULL) : NULL;
    const char *slash = real ? strrchr(target, '/') : NULL;
    char *result = NULL;
    if (real && asprintf(&result, "%s/%s", real, slash ? slash + 1 : target) < 0)
        result = NULL;
    free(real);
    free(directory);
    free(target);
    return result;
}

/* Only root may keep another user's ownership; for the others, the file becomes theirs. */
static void take_over_access(int fd, const char *target)
{
    struct stat old;
    if (stat(target, &old) != 0)
        return;
    bool kept_owner = fchown(fd, old.st_uid, old.st_gid) == 0;
    fchmod(fd, old.st_mode & (kept_owner ? ALLPERMS : ACCESSPERMS));
}

static bool is_refusal(int errnum)
{
    return errnum == EACCES || errnum == EPERM || errnum == EROFS;
}

/* Opens the file that has no name: on the target's disk if it can be, and else in memory. */
static int open_draft(struct pk_output *output, bool target_exists)
{
    output->target = follow_links(output->path);
    char *directory = output->target ? sibling(output->target, ".") : NULL;
    if (!directory)
        return ENOMEM;
    int errnum = access(directory, W_OK | X_OK) == 0 ? 0 : errno;
    if (!errnum && access("/proc/self/fd", X_OK) == 0) /* needed to name the file later */
        output->sink.fd = open(directory, O_RDWR | O_TMPFILE | O_CLOEXEC, NEW_FILE_MODE);
    free(directory);
    output->is_on_disk = output->sink.fd >= 0;
    if (output->is_on_disk)
        return 0;
    if (errnum && !(target_exists && is_refusal(errnum)))
        return errnum;
    output->sink.fd = memfd_create("profkit", MFD_CLOEXEC);
    return output->sink.fd < 0 ? errno : 0;
}

static int open_directly(struct pk_output *output)
{
    output->sink.fd = open(output->path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return output->sink.fd < 0 ? errno : 0;
}

static int open_standard_output(struct pk_output *output)
{
    output->sink.fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    return output->sink.fd < 0 ? errno : 0;
}

static int open_by_kind(struct pk_output *output)
{
    const char *path = output->path;
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return open_standard_output(output);
    struct stat old;
    if (stat(path, &old) != 0)
        return errno == ENOENT && path[0] ? open_draft(output, false) : errno;
    /* Whoever passes a descriptor reads the result through it, and would miss a new file. */
    bool is_descriptor = strstr(path, "/dev/fd/") == path || strstr(path, "/proc/") == path;
    if (!S_ISREG(old.st_mode) || is_descriptor)
        return open_directly(output);
    return access(path, W_OK) == 0 ? open_draft(output, true) : errno;
}

struct pk_error *pk_output_open(struct pk_output *output, const char *path)
{
    *output = (struct pk_output){.sink = PK_MEMORY_SINK, .path = path};
    int errnum = open_by_kind(output);
    return errnum ? pk_output_close(output, pk_error_errno(path, errnum)) : NULL;
}

bool pk_output_is_terminal(const struct pk_output *output)
{
    return isatty(output->sink.fd);
}

/* Copies the draft over the start of a file, cuts that to size, and closes it. */
static int copy_draft(const struct pk_output *output, int fd)
{
    off_t nbytes = lseek(output->sink.fd, 0, SEEK_END);
    int errnum = 0;
    /* A full disk must show before the first byte of the old content is lost. */
    if (nbytes && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, nbytes) != 0 && errno != EOPNOTSUPP)
        errnum = errno;
    for (off_t offset = 0; !errnum && offset < nbytes;)
        if (sendfile(fd, output->sink.fd, &offset, INT_MAX) < 0)
            errnum = errno;
    if (!errnum && (ftruncate(fd, nbytes) != 0 || (output->is_durable && fsync(fd) != 0)))
        errnum = errno;
    if (close(fd) != 0 && !errnum)
        errnum = errno;
    return errnum;
}

/* Makes a new file at path with the draft's content. */
static int name_draft(const struct pk_output *output, const char *path)
{
    if (output->is_on_disk) {
        char unnamed[64];
        (void)snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", output->sink.fd);
        take_over_access(output->sink.fd, output->target);
        return linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 ? 0 : errno;
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, NEW_FILE_MODE);
    if (fd < 0)
        return errno;
    take_over_access(fd, output->target);
    int errnum = copy_draft(output, fd);
    if (errnum)
        unlink(path);
    return errnum;
}

/* The rename has happened by now, so a failure here must not make the caller add its runs again. */
static void sync_directory(const char *target)
{
    char *directory = sibling(target, ".");
    int fd = directory ? open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
    free(directory);
}

static int rename_draft(const struct pk_output *output)
{
    int errnum = EEXIST;
    for (int attempt = 0; errnum == EEXIST && attempt < MAX_NAME_ATTEMPTS; attempt++) {
        char name[64];
        (void)snprintf(name, sizeof name, PK_PRIVATE_PREFIX "%d-%d.tmp", (int)getpid(), attempt);
        char *temporary = sibling(output->target, name);
        errnum = temporary ? name_draft(output, temporary) : ENOMEM;
        if (!errnum && rename(temporary, output->target) != 0) {
            errnum = errno;
            unlink(temporary);
        }
        free(temporary);
    }
    if (!errnum && output->is_durable)
        sync_directory(output->target);
    return errnum;
}

static int replace_target(const struct pk_output *output)
{
    int errnum = rename_draft(output);
    if (errnum != EBUSY && !is_refusal(errnum))
        return errnum;
    /* Its directory is closed to us, or it is one file mounted into a container. */
    int fd = open(output->target, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? errnum : copy_draft(output, fd);
}

static int publish(struct pk_output *output)
{
    pk_sink_flush(&output->sink);
    if (output->sink.errnum)
        return output->sink.errnum;
    /* Network file systems report a failed write only when a descriptor closes. */
    int copy = dup(output->sink.fd);
    if (copy >= 0 && close(copy) != 0)
        return errno;
    if (!output->target)
        return 0;
    if (output->is_durable && output->is_on_disk && fsync(output->sink.fd) != 0)
        return errno;

    /* A signal now would leave the temporary name behind, or half a copy. It can wait. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int errnum = replace_target(output);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return errnum;
}

struct pk_error *pk_output_close(struct pk_output *output, struct pk_error *err)
{
    int errnum = err ? 0 : publish(output);
    if (errnum)
        err = pk_error_errno(output->path, errnum);
    if (output->sink.fd >= 0)
        close(output->sink.fd);
    free(output->target);
    pk_sink_free(&output->sink);
    return err;
}
