#include "collect/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "instr/read.h"

#define SPOOL_PREFIX ".profkit-collect-"
#define SPOOL_NAME SPOOL_PREFIX "1" /* the version of all that is in it */
#define DAMAGED_NAME "profkit-damaged"

/* A spooled name is a time in hexadecimal, a dash, and the end of the file's own name. */
enum { STAMP_LENGTH = 17, MAX_KEPT_LENGTH = 200, FOLDER_MODE = 0777 };

enum state { NOT_OURS, FINISHED, BUSY, UNKNOWN };

const char *pk_spool_printf(struct pk_spool *spool, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text;
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        return NULL;
    const char *kept = pk_arena_string(&spool->arena, text, (size_t)length);
    free(text);
    return kept;
}

struct pk_error *pk_spool_open(struct pk_spool *spool)
{
    struct stat status;
    if (stat(spool->directory, &status) != 0)
        return pk_error_errno(spool->directory, errno);
    spool->device = status.st_dev;
    spool->inode = status.st_ino;
    spool->path = pk_spool_printf(spool, "%s/" SPOOL_NAME, spool->directory);
    return spool->path ? NULL : pk_error_nomem();
}

void pk_spool_close(struct pk_spool *spool)
{
    if (spool->path)
        rmdir(spool->path);
    free(spool->finished.items);
    pk_error_free(spool->refusal);
    pk_mappings_forget(&spool->mappings);
    pk_arena_free(&spool->arena);
}

static struct timespec now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time;
}

static bool is_named_raw(const char *path)
{
    const char *end = strstr(strrchr(path, '/'), ".profraw");
    return end && (!end[8] || strcmp(end + 8, ".gz") == 0 || strcmp(end + 8, ".zst") == 0);
}

/* A name alone marks a raw profile that is compressed or damaged, unless it is another kind. */
static bool is_raw(int fd, const char *path)
{
    uint8_t magic[8];
    if (read(fd, magic, sizeof magic) == sizeof magic && pk_is_raw_magic(magic))
        return true;
    if (!is_named_raw(path))
        return false;
    struct pk_file file;
    struct pk_error *err = pk_file_open(&file, path);
    if (err) {
        pk_error_free(err);
        return true;
    }
    bool is_other = pk_kind_of(&file) && !pk_instr_is_raw(&file);
    pk_file_close(&file);
    return !is_other;
}

/* A process makes an empty file as it starts, and opens it again as it ends. */
static enum state state_of(struct pk_spool *spool, const char *path, bool may_be_other,
                           struct stat *status)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return errno != ENOENT && (!may_be_other || is_named_raw(path)) ? UNKNOWN : NOT_OURS;
    enum pk_writers writers = pk_writers_of(fd, path, &spool->mappings);
    enum state state = fstat(fd, status) == 0 ? FINISHED : UNKNOWN;
    if (may_be_other && state == FINISHED && (!status->st_size || !is_raw(fd, path)))
        state = NOT_OURS;
    close(fd);
    if (state != FINISHED || writers == PK_NO_WRITERS)
        return state;
    if (writers == PK_UNKNOWN_WRITERS && spool->idle_seconds < 0)
        return UNKNOWN;
    struct timespec time = now();
    double age = difftime(time.tv_sec, status->st_mtim.tv_sec) +
                 (double)(time.tv_nsec - status->st_mtim.tv_nsec) / 1e9;
    return writers == PK_UNKNOWN_WRITERS && age >= spool->idle_seconds ? FINISHED : BUSY;
}

static bool is_finished(struct pk_spool *spool, const char *path, bool may_be_other,
                        struct stat *status)
{
    enum state state = state_of(spool, path, may_be_other, status);
    spool->nbusy += state == BUSY;
    spool->nunknown += state == UNKNOWN;
    return state == FINISHED;
}

/* What this user may not take must not hold up the rest, or the disk would fill. */
static struct pk_error *pass_over(struct pk_spool *spool, const char *path, int errnum)
{
    if (errnum != EACCES && errnum != EPERM)
        return pk_error_errno(path, errnum);
    if (!spool->refusal)
        spool->refusal = pk_error_errno(path, errnum);
    return NULL;
}

/* Under the directory's lock, nobody else can take the name before it is used. */
static struct pk_error *unused_path(struct pk_spool *spool, const char *folder, const char *name,
                                    const char **path)
{
    if (mkdir(folder, FOLDER_MODE) != 0 && errno != EEXIST)
        return pk_error_errno(folder, errno);
    *path = pk_spool_printf(spool, "%s/%s", folder, name);
    struct stat status;
    for (unsigned copy = 2; *path && lstat(*path, &status) == 0; copy++)
        *path = pk_spool_printf(spool, "%s/%s.%u", folder, name, copy);
    if (!*path)
        return pk_error_nomem();
    return errno == ENOENT ? NULL : pk_error_errno(*path, errno);
}

struct pk_error *pk_spool_new_path(struct pk_spool *spool, const char *name, const char **path)
{
    struct timespec time = now();
    size_t cut = strlen(name) - PK_MIN(strlen(name), (size_t)MAX_KEPT_LENGTH);
    name = pk_spool_printf(spool, "%016" PRIx64 "-%s",
                           (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec, name + cut);
    return name ? unused_path(spool, spool->path, name, path) : pk_error_nomem();
}

static struct pk_error *claim(struct pk_spool *spool, const char *path, const char *name)
{
    const char *moved = "";
    struct pk_error *err = pk_spool_new_path(spool, name, &moved);
    return err || rename(path, moved) == 0 || errno == ENOENT ? err : pass_over(spool, path, errno);
}

static struct pk_error *claim_below(struct pk_spool *spool, const char *folder);

/* It follows no link and enters no other file system, since what it finds will be deleted. */
static struct pk_error *visit(struct pk_spool *spool, const char *folder, const char *name)
{
    const char *path = pk_spool_printf(spool, "%s/%s", folder, name);
    if (!path)
        return pk_error_nomem();
    if (strncmp(name, SPOOL_PREFIX, strlen(SPOOL_PREFIX)) == 0)
        return folder != spool->directory || strcmp(name, SPOOL_NAME) == 0
                   ? NULL
                   : pk_errorf(PK_ERR_UNSUPPORTED,
                               "%s: a newer profkit left this unfinished; run its collect again",
                               path);
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT ? NULL : pass_over(spool, path, errno);
    if (S_ISREG(status.st_mode))
        return is_finished(spool, path, true, &status) ? claim(spool, path, name) : NULL;
    return S_ISDIR(status.st_mode) && status.st_dev == spool->device ? claim_below(spool, path)
                                                                     : NULL;
}

static int is_worth_a_visit(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && strcmp(name, DAMAGED_NAME) != 0 &&
           strcmp(name, "lost+found") != 0;
}

/* The length of a path bounds the recursion. */
static struct pk_error *claim_below(struct pk_spool *spool, const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_worth_a_visit, NULL);
    if (count < 0)
        return errno == ENOENT ? NULL : pass_over(spool, folder, errno);
    struct pk_error *err = NULL;
    for (int i = 0; i < count; i++) {
        err = err ? err : visit(spool, folder, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return err;
}

static int is_spooled(const struct dirent *entry)
{
    return strlen(entry->d_name) > STAMP_LENGTH && entry->d_name[STAMP_LENGTH - 1] == '-';
}

struct pk_error *pk_spool_fill(struct pk_spool *spool)
{
    struct pk_error *err = claim_below(spool, spool->directory);
    struct dirent **entries;
    int count = err ? -1 : scandir(spool->path, &entries, is_spooled, alphasort);
    if (count < 0)
        return err || errno == ENOENT ? err : pk_error_errno(spool->path, errno);
    pk_mappings_forget(&spool->mappings);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        struct pk_spooled file = {pk_spool_printf(spool, "%s/%s", spool->path, entries[i]->d_name)};
        ok = ok && file.path;
        if (ok && is_finished(spool, file.path, false, &file.status)) {
            ok = PK_VEC_PUSH(&spool->finished, file);
            spool->nbytes += (uint64_t)file.status.st_size;
        }
        free(entries[i]);
    }
    free((void *)entries);
    return ok ? NULL : pk_error_nomem();
}

/* Nobody had these open when they were listed, so any mapping of them is there to be read now. */
bool pk_spool_is_still(struct pk_spool *spool)
{
    pk_mappings_forget(&spool->mappings);
    for (size_t i = 0; i < spool->finished.count; i++) {
        const struct stat *before = &spool->finished.items[i].status;
        struct stat after;
        if (state_of(spool, spool->finished.items[i].path, false, &after) != FINISHED ||
            after.st_size != before->st_size || after.st_mtim.tv_sec != before->st_mtim.tv_sec ||
            after.st_mtim.tv_nsec != before->st_mtim.tv_nsec)
            return false;
    }
    return true;
}

struct pk_error *pk_spool_set_aside(struct pk_spool *spool, const char *path)
{
    const char *folder = pk_spool_printf(spool, "%s/" DAMAGED_NAME, spool->directory);
    const char *moved = "";
    struct pk_error *err =
        folder ? unused_path(spool, folder, strrchr(path, '/') + 1 + STAMP_LENGTH, &moved)
               : pk_error_nomem();
    if (!err && rename(path, moved) != 0 && errno != ENOENT)
        err = pk_error_errno(path, errno);
    if (!err)
        pk_notef(spool->listener, PK_NOTE_WARNING, "%s: set aside, and not counted", moved);
    return err;
}
