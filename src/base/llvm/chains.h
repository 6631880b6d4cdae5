/*
 * chains.h - the hash tables in indexed files, with each item where LLVM would put it.
 *
 * No reader depends on the order within a chain, but listings follow it, and so do a file's bytes.
 */
#ifndef PK_BASE_LLVM_CHAINS_H
#define PK_BASE_LLVM_CHAINS_H

#include "base/arena.h"

#define PK_END_OF_CHAIN UINT32_MAX

/* Lists of indices, linked through next. */
struct pk_chains {
    uint32_t *heads, *next;
    size_t nbuckets;
};

/* Chains count items, given their hashes in the order in which LLVM inserts them. */
PK_MUST_USE bool pk_llvm_chains(struct pk_chains *chains, const uint64_t *keys, size_t count,
                                struct pk_arena *arena);

#endif
