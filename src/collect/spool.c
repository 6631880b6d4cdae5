#include "collect/spool.h"

#include <errno.h>
#include <stdio.h>

#include "base/names.h"
#include "os/clock.h"

/* The number is the version of all that has such a name, or lies in such a folder. */
#define SPOOL_NAME PK_SPOOL_PREFIX "1"
#define TAG_PREFIX PK_SPOOL_PREFIX "2-"

enum {
    STAMP_LENGTH = 17, /* a time in hexadecimal and a dash, which start a name in the folder */
    TAG_LENGTH = sizeof TAG_PREFIX - 1 + 8,
    MAX_KEPT_LENGTH = 200,
};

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

struct pk_error *pk_spool_failure(struct pk_spool *spool, const char *path, int errnum)
{
    spool->is_full |= pk_is_no_room(errnum);
    return pk_error_errno(path, errnum);
}

struct pk_error *pk_sync_folder(const char *path)
{
    int errnum = pk_sync_directory(path);
    return errnum ? pk_error_errno(path, errnum) : NULL;
}

struct pk_error *pk_look_at(const char *path, struct pk_status *status)
{
    int errnum = pk_status_of(path, status);
    return errnum && errnum != ENOENT ? pk_error_errno(path, errnum) : NULL;
}

struct pk_error *pk_discard(const char *path)
{
    int errnum = pk_remove_file(path);
    return errnum && errnum != ENOENT ? pk_error_errno(path, errnum) : NULL;
}

int pk_spool_list(struct pk_spool *spool, const char *folder, pk_folder_entry_list *entries)
{
    struct pk_listing listing;
    int errnum = pk_list_directory(folder, &listing);
    for (size_t i = 0; !errnum && i < listing.count; i++) {
        const char *path = pk_spool_printf(spool, "%s/%s", folder, pk_listed_name(&listing, i));
        if (!path || !PK_VEC_PUSH(entries, (struct pk_folder_entry){.path = path,
                                                                    .name = pk_base_name(path)}))
            errnum = ENOMEM;
    }
    pk_listing_free(&listing);
    return errnum == ENOENT ? 0 : errnum;
}

/* Sets *tagged to the path of some file with a tag, or to NULL. */
static struct pk_error *find_tagged(struct pk_spool *spool, const char **tagged)
{
    *tagged = NULL;
    pk_folder_entry_list entries = {0};
    int errnum = pk_spool_list(spool, spool->directory, &entries);
    struct pk_error *err = errnum ? pk_error_errno(spool->directory, errnum) : NULL;
    for (size_t i = 0; !err && i < entries.count; i++) {
        const char *name = entries.items[i].name;
        if (strncmp(name, PK_SPOOL_PREFIX, strlen(PK_SPOOL_PREFIX)) != 0 ||
            strcmp(name, SPOOL_NAME) == 0)
            continue;
        if (strncmp(name, TAG_PREFIX, strlen(TAG_PREFIX)) != 0 || strlen(name) < TAG_LENGTH)
            err = pk_errorf(PK_ERR_UNSUPPORTED,
                            "%s: a newer profkit left this unfinished; run its collect again",
                            entries.items[i].path);
        else if (name[TAG_LENGTH] == '-') /* or else it is an annex */
            *tagged = entries.items[i].path;
    }
    free(entries.items);
    return err;
}

/* A directory always gets the same tag, so an annex that a crash left is found again. */
static const char *choose_tag(struct pk_spool *spool, const char *tagged)
{
    if (tagged)
        return pk_spool_printf(spool, "%.*s", TAG_LENGTH, pk_base_name(tagged));
    const uint64_t owner[] = {pk_hash_bytes(spool->directory, strlen(spool->directory)),
                              spool->device, spool->inode};
    return pk_spool_printf(spool, TAG_PREFIX "%08" PRIx32,
                           (uint32_t)pk_hash_bytes((const char *)owner, sizeof owner));
}

static struct pk_error *open_annex(struct pk_spool *spool, const char *tagged)
{
    int errnum = pk_check_access(spool->annex, PK_EXISTS);
    spool->has_annex = !errnum;
    if (errnum && errnum != ENOENT)
        return pk_error_errno(spool->annex, errnum);
    if (!spool->has_annex && tagged)
        return pk_errorf(PK_ERR_CONFLICT,
                         "%s: an interrupted collect was adding this to an output in another "
                         "folder, which holds %s; collect to that output again, even if its disk "
                         "is still full. If that %s is gone or empty, 'mkdir %s' lets this output "
                         "count all such files afresh",
                         tagged, spool->tag, spool->tag, spool->annex);
    if (!spool->is_cramped)
        return NULL;
    errnum = spool->has_annex ? 0 : pk_make_directory(spool->annex);
    if (errnum)
        return pk_error_errno(spool->output_folder, errnum);
    spool->has_annex = true;
    return pk_sync_folder(spool->output_folder);
}

struct pk_error *pk_spool_open(struct pk_spool *spool)
{
    struct pk_status status;
    int errnum = pk_status_of(spool->directory, &status);
    if (errnum)
        return pk_error_errno(spool->directory, errnum);
    spool->device = status.device;
    spool->inode = status.inode;
    const char *tagged;
    struct pk_error *err = find_tagged(spool, &tagged);
    if (err)
        return err;
    spool->path = pk_spool_printf(spool, "%s/" SPOOL_NAME, spool->directory);
    spool->tag = choose_tag(spool, tagged);
    if (spool->tag)
        spool->annex = pk_spool_printf(spool, "%s/%s", spool->output_folder, spool->tag);
    return spool->path && spool->annex ? open_annex(spool, tagged) : pk_error_nomem();
}

static void close_annex(struct pk_spool *spool)
{
    const char *tagged;
    struct pk_error *err = find_tagged(spool, &tagged);
    if (!err && !tagged)
        err = pk_sync_folder(spool->directory);
    if (!err && !tagged)
        pk_remove_directory(spool->annex);
    pk_error_free(err);
}

void pk_spool_close(struct pk_spool *spool)
{
    if (spool->path)
        pk_remove_directory(spool->path);
    if (spool->has_annex)
        close_annex(spool);
    free(spool->finished.items);
    pk_arena_free(&spool->arena);
}

const char *pk_name_before_spooling(const char *name)
{
    return strlen(name) > STAMP_LENGTH && name[STAMP_LENGTH - 1] == '-' ? name + STAMP_LENGTH
                                                                        : NULL;
}

const char *pk_name_before_tagging(const struct pk_spool *spool, const char *name)
{
    bool has_tag = strncmp(name, spool->tag, TAG_LENGTH) == 0 && name[TAG_LENGTH] == '-';
    return has_tag ? name + TAG_LENGTH + 1 : NULL;
}

/* Under the directory's lock, nobody else can take the path before it is used. */
static int make_unused(struct pk_spool *spool, const char *wanted, const char **path)
{
    *path = wanted;
    for (unsigned copy = 2; *path; copy++) {
        struct pk_status status;
        int errnum = pk_status_of_entry(*path, &status);
        if (errnum)
            return errnum == ENOENT ? 0 : errnum;
        *path = pk_spool_printf(spool, "%s.%u", wanted, copy);
    }
    return ENOMEM;
}

static int move_to_unused(struct pk_spool *spool, const char *path, const char *wanted,
                          const char **moved)
{
    int errnum = make_unused(spool, wanted, moved);
    return errnum ? errnum : pk_move(path, *moved);
}

static const char *end_of(const char *name)
{
    return name + strlen(name) - PK_MIN(strlen(name), (size_t)MAX_KEPT_LENGTH);
}

int pk_spool_new_path(struct pk_spool *spool, const char *name, const char **path)
{
    int errnum = pk_make_directory(spool->path);
    if (errnum && errnum != EEXIST)
        return errnum;
    struct timespec time = pk_wall_time();
    uint64_t stamp = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
    return make_unused(
        spool, pk_spool_printf(spool, "%s/%016" PRIx64 "-%s", spool->path, stamp, end_of(name)),
        path);
}

/* A directory that cannot grow may still have a gap for a shorter name. */
static int add_tag(struct pk_spool *spool, const char *path, const char *name)
{
    const char *const names[] = {end_of(name), "0"};
    int errnum = ENOSPC;
    for (size_t i = 0; pk_is_no_room(errnum) && i < PK_COUNT_OF(names); i++) {
        const char *moved =
            pk_spool_printf(spool, "%s/%s-%s", spool->directory, spool->tag, names[i]);
        errnum = move_to_unused(spool, path, moved, &moved);
    }
    return errnum;
}

int pk_spool_take(struct pk_spool *spool, const char *path, const char *name)
{
    if (spool->is_cramped)
        return add_tag(spool, path, name);
    const char *moved = "";
    int errnum = pk_spool_new_path(spool, name, &moved);
    return errnum ? errnum : pk_move(path, moved);
}

struct pk_error *pk_spool_set_aside(struct pk_spool *spool, const char *path, const char **moved)
{
    const char *name = pk_base_name(path);
    name = spool->is_cramped ? pk_name_before_tagging(spool, name) : pk_name_before_spooling(name);
    const char *folder = pk_spool_printf(spool, "%s/" PK_DAMAGED_NAME, spool->directory);
    if (!folder)
        return pk_error_nomem();
    int errnum = pk_make_directory(folder);
    if (errnum && errnum != EEXIST)
        return pk_error_errno(folder, errnum);
    errnum = move_to_unused(spool, path, pk_spool_printf(spool, "%s/%s", folder, name), moved);
    return errnum ? pk_error_errno(path, errnum) : NULL;
}

const char *pk_spool_unhide(struct pk_spool *spool, const char *message)
{
    const char *prefix = spool->is_cramped
                             ? pk_spool_printf(spool, "%s/%s-", spool->directory, spool->tag)
                             : pk_spool_printf(spool, "%s/", spool->path);
    if (!prefix)
        return message;
    size_t nhidden = strlen(prefix) + (spool->is_cramped ? 0 : STAMP_LENGTH);
    for (const char *path; (path = strstr(message, prefix)) && strlen(path) > nhidden;) {
        const char *plain = pk_spool_printf(spool, "%.*s%s/%s", (int)(path - message), message,
                                            spool->directory, path + nhidden);
        if (!plain)
            break;
        message = plain;
    }
    return message;
}
