/* fetch.h - finding a binary by its build id, in directories or on debuginfod servers. */
#ifndef PK_OBJECT_FETCH_H
#define PK_OBJECT_FETCH_H

#include "base/error.h"

struct pk_fetch_places {
    const char *const *directories; /* each holds .build-id/AB/CDEF.debug */
    size_t ndirectories;
    bool asks_servers; /* those of $DEBUGINFOD_URLS, which libdebuginfod reads itself */
};

/*
 * Sets *path, which the caller frees. An error says where the search went. A server files a binary
 * without DWARF only as an executable, so one that need not have any is also sought as that.
 */
struct pk_error *pk_fetch_binary(const struct pk_fetch_places *places, struct pk_text build_id,
                                 bool needs_dwarf, char **path);

#endif
