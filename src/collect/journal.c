#include "collect/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/names.h"
#include "base/sink.h"

#define JOURNAL_NAME "journal"
#define DRAFT_NAME "draft"
#define STAGED_PREFIX "/.profkit-staged-"
#define HEADING "profkit collect journal 1"

enum { FILE_MODE = 0666 };

/* In the file, each of these ends with a zero byte. The inputs' names follow, and an empty one. */
enum field { TITLE, OUTPUT, STAGED, OLD_IDENTITY, NFIELDS };

static struct pk_error *sync_folder_of(struct pk_spool *spool, const char *path)
{
    const char *folder = pk_spool_printf(spool, "%.*s/", (int)(strrchr(path, '/') - path), path);
    if (!folder)
        return pk_error_nomem();
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int errnum = fd < 0 || fsync(fd) != 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    return errnum && errnum != EINVAL ? pk_error_errno(folder, errnum) : NULL;
}

static struct pk_error *remove_file(const char *path)
{
    return unlink(path) == 0 || errno == ENOENT ? NULL : pk_error_errno(path, errno);
}

/* model is a file whose mode it takes, or NULL. Nothing is left of it on failure. */
static struct pk_error *write_durably(const char *path, struct pk_text content,
                                      const struct stat *model)
{
    struct pk_sink sink = PK_MEMORY_SINK;
    unlink(path);
    sink.fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (sink.fd < 0)
        return pk_error_errno(path, errno);
    int errnum = model && fchmod(sink.fd, model->st_mode & ACCESSPERMS) != 0 ? errno : 0;
    pk_put(&sink, content.data, content.length);
    pk_sink_flush(&sink);
    errnum = errnum ? errnum : sink.errnum;
    errnum = errnum || fsync(sink.fd) == 0 ? errnum : errno;
    errnum = close(sink.fd) == 0 || errnum ? errnum : errno;
    pk_sink_free(&sink);
    if (errnum)
        unlink(path);
    return errnum ? pk_error_errno(path, errnum) : NULL;
}

/* Text that differs once the file has been replaced; "none" if it does not exist. */
static struct pk_error *identify(struct pk_spool *spool, const char *path, struct stat *status,
                                 const char **identity)
{
    *identity = "none";
    if (stat(path, status) != 0)
        return errno == ENOENT ? NULL : pk_error_errno(path, errno);
    *identity = pk_spool_printf(spool, "%ju %jd %jd.%09ld", (uintmax_t)status->st_ino,
                                (intmax_t)status->st_size, (intmax_t)status->st_mtim.tv_sec,
                                status->st_mtim.tv_nsec);
    return *identity ? NULL : pk_error_nomem();
}

/* The staged file may also have vanished because somebody removed it. */
static struct pk_error *find_whether_committed(struct pk_spool *spool, const char *journal,
                                               const char *const *fields, bool *is_committed)
{
    struct stat status;
    *is_committed = lstat(fields[STAGED], &status) != 0;
    if (!*is_committed || errno != ENOENT)
        return *is_committed ? pk_error_errno(fields[STAGED], errno) : NULL;
    const char *identity;
    struct pk_error *err = identify(spool, fields[OUTPUT], &status, &identity);
    if (err)
        return err;
    if (strcmp(identity, "none") == 0)
        return pk_errorf(PK_ERR_CONFLICT,
                         "%s: an interrupted collect was adding to %s, which is gone; put it back, "
                         "or delete this journal to count the files beside it afresh",
                         journal, fields[OUTPUT]);
    *is_committed = strcmp(identity, fields[OLD_IDENTITY]) != 0;
    return NULL;
}

static struct pk_error *delete_inputs(struct pk_spool *spool, const char *name)
{
    struct pk_error *err = NULL;
    for (; !err && *name; name += strlen(name) + 1) {
        const char *path = pk_spool_printf(spool, "%s/%s", spool->path, name);
        err = path ? remove_file(path) : pk_error_nomem();
    }
    return err;
}

/* Returns the inputs' names, or NULL if it is not a whole journal. */
static const char *parse(const struct pk_file *file, const char **fields)
{
    const char *next = (const char *)file->data;
    const char *last = next + file->size - 1;
    if (file->size < 2 || last[-1] || last[0])
        return NULL;
    for (size_t i = 0; i < NFIELDS; i++, next += strlen(next) + 1) {
        if (next == last)
            return NULL;
        fields[i] = next;
    }
    bool has_paths =
        strchr(fields[OUTPUT], '/') && strchr(fields[STAGED], '/') &&
        strncmp(strrchr(fields[STAGED], '/'), STAGED_PREFIX, strlen(STAGED_PREFIX)) == 0;
    return strcmp(fields[TITLE], HEADING) == 0 && has_paths &&
                   !memchr(next, '/', (size_t)(last - next))
               ? next
               : NULL;
}

static struct pk_error *follow(struct pk_spool *spool, const struct pk_file *journal)
{
    const char *fields[NFIELDS];
    const char *names = parse(journal, fields);
    if (!names)
        return pk_errorf(PK_ERR_MALFORMED,
                         "%s: the journal is damaged, so the files beside it may or may not have "
                         "been counted; delete it to count them, or its folder not to (offset 0)",
                         journal->path);
    for (size_t i = OUTPUT; i <= STAGED; i++)
        if (fields[i][0] != '/' &&
            !(fields[i] = pk_spool_printf(spool, "%s%s", spool->path, strrchr(fields[i], '/'))))
            return pk_error_nomem();
    bool is_committed;
    struct pk_error *err = find_whether_committed(spool, journal->path, fields, &is_committed);
    if (!err && is_committed && !(err = sync_folder_of(spool, fields[OUTPUT])) &&
        !(err = delete_inputs(spool, names)))
        err = sync_folder_of(spool, journal->path);
    if (err || (err = remove_file(journal->path)) || is_committed)
        return err;
    err = sync_folder_of(spool, journal->path);
    return err ? err : remove_file(fields[STAGED]);
}

/* NULL if the path leads elsewhere. What is in the spool moves with its directory. */
static const char *name_in_spool(const struct pk_spool *spool, const char *path)
{
    struct pk_text rest = pk_text_of(path);
    return pk_take_prefix(&rest, spool->path) && pk_take_char(&rest, '/') ? rest.data : NULL;
}

/*
 * Each directory has its own name for it, so a file that a crash left is replaced next time. A path
 * alone would not do: a directory that was moved away may hold a journal that depends on the file.
 */
static const char *staged_path(struct pk_spool *spool, const char *output)
{
    if (name_in_spool(spool, output))
        return pk_spool_printf(spool, "%s/" STAGED_PREFIX "sum", spool->path);
    const uint64_t owner[] = {pk_hash_bytes(spool->directory, strlen(spool->directory)),
                              spool->device, spool->inode};
    return pk_spool_printf(spool, "%.*s" STAGED_PREFIX "%016" PRIx64,
                           (int)(strrchr(output, '/') - output), output,
                           pk_hash_bytes((const char *)owner, sizeof owner));
}

struct pk_error *pk_recover(struct pk_spool *spool)
{
    const char *path = pk_spool_printf(spool, "%s/" JOURNAL_NAME, spool->path);
    if (!path)
        return pk_error_nomem();
    if (access(path, F_OK) != 0) {
        if (errno != ENOENT)
            return pk_error_errno(path, errno);
        const char *stray = staged_path(spool, path); /* of a sum that got no journal */
        return stray ? remove_file(stray) : pk_error_nomem();
    }
    struct pk_file journal;
    struct pk_error *err = pk_file_open(&journal, path);
    if (err)
        return err;
    err = follow(spool, &journal);
    pk_file_close(&journal);
    return err;
}

static struct pk_error *write_journal(struct pk_spool *spool, const char *const *fields)
{
    struct pk_sink text = PK_MEMORY_SINK;
    for (size_t i = 0; i < NFIELDS + spool->finished.count; i++) {
        const char *field =
            i < NFIELDS ? fields[i] : strrchr(spool->finished.items[i - NFIELDS].path, '/') + 1;
        if (name_in_spool(spool, field))
            pk_putf(&text, "./%s", name_in_spool(spool, field));
        else
            pk_put_string(&text, field);
        pk_put_byte(&text, '\0');
    }
    pk_put_byte(&text, '\0');
    const char *draft = pk_spool_printf(spool, "%s/" DRAFT_NAME, spool->path);
    const char *path = pk_spool_printf(spool, "%s/" JOURNAL_NAME, spool->path);
    struct pk_error *err =
        draft && path && !text.errnum
            ? write_durably(draft, (struct pk_text){(const char *)text.buffer, text.used}, NULL)
            : pk_error_nomem();
    pk_sink_free(&text);
    if (!err && rename(draft, path) != 0)
        err = pk_error_errno(path, errno);
    return err;
}

struct pk_error *pk_commit(struct pk_spool *spool, const char *output, struct pk_text profile)
{
    const char *fields[NFIELDS] = {HEADING, output, staged_path(spool, output)};
    struct stat old = {0};
    struct pk_error *err =
        fields[STAGED] ? identify(spool, output, &old, &fields[OLD_IDENTITY]) : pk_error_nomem();
    if (err || (err = write_durably(fields[STAGED], profile, old.st_mode ? &old : NULL)))
        return err;
    if ((err = sync_folder_of(spool, output)) || (err = write_journal(spool, fields))) {
        unlink(fields[STAGED]);
        return err;
    }
    if ((err = sync_folder_of(spool, spool->finished.items[0].path)) ||
        (err = sync_folder_of(spool, spool->path)))
        return err;
    return rename(fields[STAGED], output) == 0 ? pk_recover(spool) : pk_error_errno(output, errno);
}
