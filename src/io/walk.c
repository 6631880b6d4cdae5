#include "io/walk.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/map.h"

struct walker {
    const struct pk_walk *walk;
    struct pk_map seen; /* files and directories */
};

static struct pk_error *visit_path(struct walker *w, const char *path, const struct stat *status,
                                   bool is_in_directory);

static struct pk_error *visit_entry(struct walker *w, const char *path, const char *name)
{
    bool is_private = strncmp(name, PK_PRIVATE_PREFIX, strlen(PK_PRIVATE_PREFIX)) == 0;
    struct stat status;
    if (stat(path, &status) != 0) {
        /* A broken link holds no counts, but a file that was there a moment ago did. */
        int errnum = errno;
        bool is_broken_link = (errnum == ENOENT || errnum == ELOOP) && lstat(path, &status) == 0;
        return is_broken_link || is_private ? NULL : pk_error_errno(path, errnum);
    }
    if (strncmp(name, PK_SPOOL_PREFIX, strlen(PK_SPOOL_PREFIX)) == 0)
        w->walk->pass_over(w->walk->context, path);
    if (is_private || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
        return NULL;
    return visit_path(w, path, &status, true);
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* alphasort() would depend on the locale. */
static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* The length of a path bounds the recursion, and no level holds a descriptor. */
static struct pk_error *visit_directory(struct walker *w, const char *path)
{
    struct dirent **entries;
    int count = scandir(path, &entries, is_child, compare_names);
    if (count < 0)
        return pk_error_errno(path, errno);
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    struct pk_error *err = NULL;
    for (int i = 0; i < count && !err; i++) {
        char *child;
        if (asprintf(&child, "%s%s%s", path, slash, entries[i]->d_name) < 0) {
            err = pk_error_nomem();
            break;
        }
        err = visit_entry(w, child, entries[i]->d_name);
        free(child);
    }
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free((void *)entries);
    return err;
}

static struct pk_error *visit_path(struct walker *w, const char *path, const struct stat *status,
                                   bool is_in_directory)
{
    if (is_in_directory || S_ISDIR(status->st_mode)) {
        uint64_t key = pk_scramble(status->st_dev) ^ status->st_ino;
        if (pk_map_get(&w->seen, key))
            return NULL;
        if (!pk_map_add(&w->seen, key, w))
            return pk_error_nomem();
    }
    if (S_ISDIR(status->st_mode))
        return visit_directory(w, path);
    const struct pk_found_file file = {
        .path = path,
        .nbytes = S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0,
        .id = pk_file_id_of(status),
        .is_in_directory = is_in_directory,
    };
    return w->walk->visit(w->walk->context, &file);
}

struct pk_error *pk_walk(const char *path, const struct pk_walk *walk)
{
    if (strcmp(path, "-") == 0)
        return walk->visit(walk->context,
                           &(struct pk_found_file){.path = path, .id = pk_id_of_input(path)});
    struct stat status;
    if (stat(path, &status) != 0)
        return pk_error_errno(path, errno);
    struct walker w = {.walk = walk};
    struct pk_error *err = visit_path(&w, path, &status, false);
    pk_map_free(&w.seen);
    return err;
}
