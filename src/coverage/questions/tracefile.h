/* tracefile.h - what an earlier report, in lcov's format, says was covered. */
#ifndef PK_COVERAGE_QUESTIONS_TRACEFILE_H
#define PK_COVERAGE_QUESTIONS_TRACEFILE_H

#include "base/map.h"
#include "base/sort.h"
#include "io/file.h"

/* Sorted, and each key once. A number is 1 if it was covered. */
typedef PK_VEC(struct pk_keyed) pk_traced_items;

struct pk_traced_file {
    const char *path;
    pk_traced_items lines; /* by line */
    pk_traced_items sides; /* by line in the high half, and the side's number on it in the low */
};

/* A zeroed struct is empty. */
struct pk_tracefile {
    const char *path; /* borrowed */
    PK_VEC(struct pk_traced_file *) files;
    struct pk_map by_path; /* by pk_hash_bytes() */
    struct pk_arena arena;
};

/* Records of one source file add up. Free it even if this fails. */
struct pk_error *pk_tracefile_read(struct pk_tracefile *tracefile, const char *path);
void pk_tracefile_free(struct pk_tracefile *tracefile);

#endif
