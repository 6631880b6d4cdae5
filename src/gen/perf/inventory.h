/* inventory.h - the events of a perf.data, and the binaries that its samples fell in. */
#ifndef PK_GEN_PERF_INVENTORY_H
#define PK_GEN_PERF_INVENTORY_H

#include "base/arena.h"
#include "io/file.h"

struct pk_listed_event {
    const char *name;
    uint64_t nsamples;
    bool has_branches, has_stacks; /* that gen can use */
    bool is_counted;               /* by gen, for a program */
};

struct pk_listed_binary {
    const char *path;        /* or perf's name for other memory; "[unknown]" for no mapping */
    struct pk_text build_id; /* its bytes; empty if the recording has none */
    uint64_t nsamples;
};

struct pk_inventory {
    const char *form; /* "file", "pipe" or "directory" */
    uint64_t nsamples;
    struct pk_listed_event *events;
    size_t nevents;
    struct pk_listed_binary *binaries; /* those with samples, most first */
    size_t nbinaries;
};

/* held is the file's bytes if it is a pipe, and otherwise NULL. The result lives in arena. */
struct pk_error *pk_take_inventory(struct pk_inventory *inventory, const char *path,
                                   const struct pk_file *held, const struct pk_listener *listener,
                                   struct pk_arena *arena);

#endif
