/*
 * merged_calls.h - the probes of indirect calls that the compiler merged.
 *
 * When both arms of a branch end in the same call, clang keeps one call, which has no probe. Its
 * targets would be lost, though the next build looks for them before it merges the calls again.
 * The arms keep their own probes, and a recent clang numbers a call right after the probe
 * before it.
 */
#ifndef PK_GEN_ATTRIBUTE_MERGED_CALLS_H
#define PK_GEN_ATTRIBUTE_MERGED_CALLS_H

#include "gen/binary/scopes.h"

struct pk_merged_call {
    const struct pk_placed_probe *before[8]; /* each of the original calls */
    size_t count;
};

/* False for older compilers, which number a function's calls after all its blocks. */
bool pk_numbers_calls_in_place(const struct pk_scopes *scopes);

/* For a call that has no probe. */
struct pk_merged_call pk_find_merged_calls(const struct pk_scopes *scopes, uint32_t instruction);

#endif
