/* walk.h - the files that a path stands for. */
#ifndef PK_IO_WALK_H
#define PK_IO_WALK_H

#include "io/file.h"

/* Starts the names under which collect keeps runs that it has yet to count. */
#define PK_SPOOL_PREFIX PK_PRIVATE_PREFIX "collect-"

struct pk_found_file {
    const char *path;
    uint64_t nbytes; /* 0 for a pipe */
    struct pk_file_id id;
    bool is_in_directory; /* and not the path that was given */
};

struct pk_walk {
    struct pk_error *(*visit)(void *context, const struct pk_found_file *file);
    void (*pass_over)(void *context, const char *spool);
    void *context;
};

/*
 * Visits path itself or, if it is a directory, each regular file below it, with the names of each
 * directory in the order of their bytes. It follows links, but visits no file twice, and none of
 * profkit's own.
 */
struct pk_error *pk_walk(const char *path, const struct pk_walk *walk);

#endif
