/* renames.h - a remapping file, whose lines are "OLD NEW". */
#ifndef PK_INPUT_RENAMES_H
#define PK_INPUT_RENAMES_H

#include "base/error.h"
#include "base/map.h"
#include "base/names.h"

/* A zeroed struct renames nothing. */
struct pk_renames {
    struct pk_map new_by_old;
};

/* Of two lines for one name, the first holds. */
struct pk_error *pk_renames_read(struct pk_renames *renames, const char *path,
                                 struct pk_namer *namer);
void pk_renames_free(struct pk_renames *renames);

static inline struct pk_name *pk_rename(const struct pk_renames *renames, struct pk_name *name)
{
    const void *renamed = pk_map_get(&renames->new_by_old, (uintptr_t)name);
    return renamed ? (struct pk_name *)renamed : name;
}

#endif
