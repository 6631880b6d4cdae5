/* renames.h - a remapping file, whose lines are "OLD NEW". */
#ifndef PK_INPUT_RENAMES_H
#define PK_INPUT_RENAMES_H

#include "base/error.h"
#include "base/map.h"
#include "base/names.h"

struct pk_rename_rule {
    struct pk_name *old_name, *new_name;
    size_t line;
    atomic_bool has_matched;
};

/* A zeroed struct renames nothing. */
struct pk_renames {
    PK_VEC(struct pk_rename_rule) rules;
    struct pk_map by_old_name;
};

/* Of two lines for one name, the first holds. */
struct pk_error *pk_renames_read(struct pk_renames *renames, const char *path,
                                 struct pk_namer *namer);
void pk_renames_free(struct pk_renames *renames);

/* Warns of the rules that no name has matched. */
void pk_warn_of_idle_renames(const struct pk_renames *renames, const char *path,
                             const struct pk_listener *listener);

static inline struct pk_name *pk_rename(const struct pk_renames *renames, struct pk_name *name)
{
    struct pk_rename_rule *rule = (void *)pk_map_get(&renames->by_old_name, (uintptr_t)name);
    if (rule && !rule->has_matched)
        rule->has_matched = true;
    return rule ? rule->new_name : name;
}

#endif
