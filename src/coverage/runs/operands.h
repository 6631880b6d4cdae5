/* operands.h - sorting files and directories into binaries and profiles, by their content. */
#ifndef PK_COVERAGE_RUNS_OPERANDS_H
#define PK_COVERAGE_RUNS_OPERANDS_H

#include "coverage/mapping/catalog.h"
#include "input/inputs.h"

/* A zeroed struct is empty. */
struct pk_cov_operands {
    PK_VEC(struct pk_cov_binary) binaries;
    struct pk_inputs raw, merged;  /* text counts as merged */
    struct pk_inputs found_merged; /* in directories, where they may be sums of the raw ones */
    struct timespec since;         /* for PK_HAS_NEW_PROFILES */
    struct pk_map
        helpers; /* the build ids of the build system's own programs, by pk_hash_bytes() */
    struct pk_map seen;
    struct pk_arena paths;
};

enum pk_operand_kind {
    PK_HAS_BINARIES = 1 << 0,
    PK_HAS_PROFILES = 1 << 1,
    PK_HAS_NEW_PROFILES = 1 << 2, /* raw ones; it is only ever wanted */
};

/*
 * Adds what a path holds of the kinds that are wanted, and sets *found to the kinds that it holds.
 * A directory gives programs and shared libraries, but no objects or archives, which went into
 * those. A file that was added before is not added again.
 */
struct pk_error *pk_cov_add_operand(struct pk_cov_operands *operands, const char *path,
                                    unsigned wanted, unsigned *found);
void pk_cov_operands_free(struct pk_cov_operands *operands);

#endif
