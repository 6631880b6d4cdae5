#include "gen/perf/directory.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "gen/perf/magic.h"
#include "io/file.h"

#define HEADER_NAME "data"

static const char *name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_directory(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool is_name_of_part(const char *name)
{
    struct pk_text rest = pk_text_of(name);
    uint64_t number;
    return pk_take_prefix(&rest, HEADER_NAME ".") && pk_take_digits(&rest, &number) && !rest.length;
}

/* False if it is too long to be a path. */
static bool name_beside(const char *path, const char *name, char beside[PATH_MAX])
{
    return snprintf(beside, PATH_MAX, "%.*s%s", (int)(name_of(path) - path), path, name) < PATH_MAX;
}

struct pk_error *pk_find_header_file(const char **path, struct pk_arena *arena)
{
    if (!is_directory(*path))
        return NULL;
    char header[PATH_MAX];
    struct stat status;
    if (snprintf(header, sizeof header, "%s%s" HEADER_NAME, *path, *name_of(*path) ? "/" : "") >=
            PATH_MAX ||
        (stat(header, &status) != 0 && errno == ENOENT))
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "%s: Is a directory, and not one that perf record wrote, since it has no "
                         "file named " HEADER_NAME "; give the recordings in it one by one",
                         *path);
    *path = pk_arena_string(arena, header, strlen(header));
    return *path ? NULL : pk_error_nomem();
}

static int is_part(const struct dirent *entry)
{
    return is_name_of_part(entry->d_name);
}

struct pk_error *pk_list_parts(const char *header_path, pk_part_list *parts, struct pk_arena *arena)
{
    char path[PATH_MAX];
    struct dirent **entries = NULL;
    int count = 0;
    if (strcmp(name_of(header_path), HEADER_NAME) == 0 && name_beside(header_path, ".", path))
        count = scandir(path, &entries, is_part, versionsort);
    struct pk_error *err = count < 0 ? pk_error_errno(header_path, errno) : NULL;
    for (int i = 0; i < count; i++) {
        if (!err && !name_beside(header_path, entries[i]->d_name, path))
            err = pk_error_errno(header_path, ENAMETOOLONG);
        const char *kept = err ? NULL : pk_arena_string(arena, path, strlen(path));
        if (!err && (!kept || !PK_VEC_PUSH(parts, kept)))
            err = pk_error_nomem();
        free(entries[i]);
    }
    free((void *)entries);
    if (err || count)
        return err;
    return pk_errorf(PK_ERR_TRUNCATED,
                     "%s: its samples are in the files " HEADER_NAME ".0 and so on; give the whole "
                     "directory that perf record --threads wrote",
                     header_path);
}

bool pk_may_have_parts(const char *path)
{
    return strcmp(name_of(path), HEADER_NAME) == 0 || is_directory(path);
}

bool pk_directory_holds(const char *path, const char *file)
{
    struct pk_arena arena = {0};
    char header[PATH_MAX];
    struct pk_error *err = pk_find_header_file(&path, &arena);
    bool holds = !err && (is_name_of_part(name_of(file)) || !strcmp(name_of(file), HEADER_NAME)) &&
                 name_beside(file, HEADER_NAME, header) && pk_same_file(path, header) &&
                 pk_id_of_input(file).exists;
    pk_error_free(err);
    pk_arena_free(&arena);
    return holds;
}

bool pk_is_part_of_recording(const char *path)
{
    char header[PATH_MAX];
    struct stat status;
    return is_name_of_part(name_of(path)) && name_beside(path, HEADER_NAME, header) &&
           stat(header, &status) == 0 && S_ISREG(status.st_mode) && pk_is_perf_data(header) &&
           !pk_is_perf_data(path);
}
