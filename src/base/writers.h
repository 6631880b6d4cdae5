/* writers.h - whether some process may still write to a file. */
#ifndef PK_BASE_WRITERS_H
#define PK_BASE_WRITERS_H

#include "base/map.h"

enum pk_writers {
    PK_NO_WRITERS,
    PK_SOME_WRITERS,    /* have it open or mapped */
    PK_UNKNOWN_WRITERS, /* it is another user's, or on a network */
};

/*
 * The files that processes have mapped for writing, which an overlay file system does not track.
 * It starts zeroed, and is read when first needed. It says nothing of what is mapped later.
 */
struct pk_mappings {
    struct pk_map keys;
    bool is_read, is_whole;
};

/* Frees it, so that it is read afresh. */
void pk_mappings_forget(struct pk_mappings *mappings);

/* fd must be open only for reading, on path, which is absolute. */
enum pk_writers pk_writers_of(int fd, const char *path, struct pk_mappings *mappings);

#endif
