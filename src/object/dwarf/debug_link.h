/* debug_link.h - finding the files that a binary's debug information was moved to. */
#ifndef PK_OBJECT_DWARF_DEBUG_LINK_H
#define PK_OBJECT_DWARF_DEBUG_LINK_H

#include "object/fetch.h"
#include "object/object.h"

/*
 * Looks where debuggers do, by .gnu_debuglink and by build id, and passes over files of other
 * builds. The path lives as long as object. NULL if there is none.
 */
const char *pk_find_debug_file(struct pk_object *object);

/*
 * Finds the file to which dwz -m moved what several binaries share. *path lives as long as object,
 * and is NULL if object links to none. Its names are there, so a file that is not found is an
 * error.
 */
struct pk_error *pk_find_supplementary_file(struct pk_object *object,
                                            const struct pk_fetch_places *places,
                                            const char **path);

#endif
