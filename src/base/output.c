#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* Gives the new file a temporary name: links the unnamed file if there is one, else creates it. */
static int claim_temporary_name(struct pk_output *output)
{
    for (int attempt = 0; attempt < MAX_NAME_ATTEMPTS; attempt++) {
        char name[64];
        char unnamed[64];
        (void)snprintf(name, sizeof name, ".profkit-%d-%d.tmp", (int)getpid(), attempt);
        (void)snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", output->sink.fd);
        char *path = sibling(output->target, name);
        if (!path)
            return ENOMEM;
        int result;
        if (output->sink.fd >= 0)
            result = linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
        else
            result = output->sink.fd =
                open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, NEW_FILE_MODE);
        if (result >= 0) {
            output->temporary = path;
            return 0;
        }
        int errnum = errno;
        free(path);
        if (errnum != EEXIST)
            return errnum;
    }
    return EEXIST;
}

static int open_replacement(struct pk_output *output, const struct stat *old)
{
    output->target = follow_links(output->path);
    char *directory = output->target ? sibling(output->target, ".") : NULL;
    if (!directory)
        return ENOMEM;
    if (access("/proc/self/fd", X_OK) == 0) /* needed to name the file later */
        output->sink.fd = open(directory, O_RDWR | O_TMPFILE | O_CLOEXEC, NEW_FILE_MODE);
    free(directory);
    int errnum = output->sink.fd >= 0 ? 0 : claim_temporary_name(output);
    if (!errnum && old) {
        /* Only root may keep another user's ownership; for the others, the file becomes theirs. */
        bool kept_owner = fchown(output->sink.fd, old->st_uid, old->st_gid) == 0;
        fchmod(output->sink.fd, old->st_mode & (kept_owner ? ALLPERMS : ACCESSPERMS));
    }
    return errnum;
}

static int open_directly(struct pk_output *output)
{
    free(output->target);
    output->target = NULL;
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
        return errno == ENOENT && path[0] ? open_replacement(output, NULL) : errno;
    /* Whoever passes a descriptor reads the result through it, and would miss a new file. */
    bool is_descriptor = strstr(path, "/dev/fd/") == path || strstr(path, "/proc/") == path;
    if (!S_ISREG(old.st_mode) || is_descriptor)
        return open_directly(output);
    if (access(path, W_OK) != 0)
        return errno;
    int errnum = open_replacement(output, &old);
    bool directory_is_closed = errnum == EACCES || errnum == EPERM || errnum == EROFS;
    return directory_is_closed ? open_directly(output) : errnum;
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

/* For a target that cannot be renamed over, such as one file mounted into a container. */
static int copy_over_target(const struct pk_output *output)
{
    int fd = open(output->target, O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (fd < 0)
        return errno;
    off_t offset = 0;
    ssize_t sent;
    do
        sent = sendfile(fd, output->sink.fd, &offset, INT_MAX);
    while (sent > 0);
    int errnum = sent < 0 ? errno : 0;
    return close(fd) != 0 ? errno : errnum;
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
    int errnum = output->temporary ? 0 : claim_temporary_name(output);
    if (errnum)
        return errnum;
    if (rename(output->temporary, output->target) != 0)
        return errno == EBUSY || errno == EPERM ? copy_over_target(output) : errno;
    free(output->temporary);
    output->temporary = NULL;
    return 0;
}

struct pk_error *pk_output_close(struct pk_output *output, struct pk_error *err)
{
    int errnum = err ? 0 : publish(output);
    if (errnum)
        err = pk_error_errno(output->path, errnum);
    if (output->sink.fd >= 0)
        close(output->sink.fd);
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    free(output->target);
    pk_sink_free(&output->sink);
    return err;
}
