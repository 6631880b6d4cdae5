/* dsym.h - the folder in which Apple's tools put a binary's debug information. */
#ifndef PK_OBJECT_FORMAT_DSYM_H
#define PK_OBJECT_FORMAT_DSYM_H

#include "base/arena.h"
#include "base/error.h"

/* If *path is a directory, changes it to the one Mach-O file of that dSYM bundle. */
struct pk_error *pk_find_in_dsym(const char **path, struct pk_arena *arena);

#endif
