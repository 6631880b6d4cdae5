/* writers.h - whether some process may still write to a file. */
#ifndef PK_OS_WRITERS_H
#define PK_OS_WRITERS_H

#include "os/compiler.h"

enum pk_writers {
    PK_NO_WRITERS,
    PK_ONLY_MAPPERS,    /* none has it open, but it is on an overlay, which hides mappings */
    PK_SOME_WRITERS,    /* have it open or mapped */
    PK_UNKNOWN_WRITERS, /* it is another user's, or on a network */
};

/* fd must be open only for reading. */
enum pk_writers pk_writers_of(int fd);

/* Whether no process has this id. */
bool pk_process_is_gone(uint64_t id);

#endif
