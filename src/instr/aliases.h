/*
 * aliases.h - one front-end profile for compilers on both sides of a change of hash.
 *
 * clang hashes a function with the algorithm that the profile's version names. V4 (clang 22,
 * version 13) is V3 with the top four bits cleared. So in an older version, clang looks for a V4
 * record under one of 16 hashes, and we write all 16. If the V3 hash is known too, those two
 * "twins" suffice. Reading folds the copies back into one marked record, so that no count is ever
 * doubled.
 */
#ifndef PK_INSTR_ALIASES_H
#define PK_INSTR_ALIASES_H

#include "instr/profile.h"

#define PK_HASH_V4_BITS (UINT64_MAX >> 4)

/* A short function's hash is its control-flow tokens, from 1 to 32, at six bits each. */
enum { PK_TOKEN_NBITS = 6, PK_TOKEN_MASK = (1 << PK_TOKEN_NBITS) - 1 };

bool pk_hash_is_token_list(uint64_t hash);

/* Whether a front-end hash comes from MD5. Only for those do V3 and V4 differ. */
bool pk_hash_is_long(uint64_t hash);

/* For a profile as read from a file. False if memory runs out. */
PK_MUST_USE bool pk_fold_aliases(struct pk_instr_profile *profile, bool may_have_twins);

/* Sums each V4 record with its V3 twin. */
PK_MUST_USE bool pk_join_twins(struct pk_instr_profile *profile,
                               const struct pk_listener *listener);

/* Adds the V4 hash of each twin and, with all_sixteen, the aliases of each other V4 record. */
PK_MUST_USE bool pk_add_aliases(struct pk_instr_profile *profile, bool all_sixteen);

#endif
