/*
 * paths.h - the paths of source files, as text. The files need not exist on this machine.
 *
 * A result lives in the arena, and is NULL if memory runs out.
 */
#ifndef PK_BASE_PATHS_H
#define PK_BASE_PATHS_H

#include "base/arena.h"
#include "base/text.h"

/* It starts with a slash, or as on Windows with a drive. */
bool pk_path_is_absolute(struct pk_text path);

/* Joins them, and removes each "." and each ".." with the folder before it. Either may be empty. */
char *pk_path_join(struct pk_arena *arena, struct pk_text folder, struct pk_text path);

/* The same, unless the path starts with a slash. */
static inline char *pk_path_from(struct pk_arena *arena, const char *folder, const char *path)
{
    return pk_path_join(arena, pk_text_of(path[0] == '/' ? "" : folder), pk_text_of(path));
}

/* What follows the folder and its slash; NULL if the path is not in it. Both must be tidy. */
const char *pk_path_within(const char *path, const char *folder);

/* As pk_path_join() for one path, whose backslashes count as slashes. */
char *pk_path_tidy(struct pk_arena *arena, struct pk_text path);

#endif
