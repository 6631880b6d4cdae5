/*
 * tables.h - the order in which LLVM's hash tables list what is put into them.
 *
 * Each function rearranges items that are inserted in turn. Their pointers must not be NULL.
 * False if memory runs out.
 */
#ifndef PK_BASE_LLVM_TABLES_H
#define PK_BASE_LLVM_TABLES_H

#include "base/arena.h"
#include "base/sort.h"

/* A SmallDenseMap. The keys are its 64-bit keys, and become their hashes. */
PK_MUST_USE bool pk_llvm_dense_map_order(struct pk_keyed *items, size_t count,
                                         struct pk_arena *arena);

/* A StringMap. The keys are the XXH3 of the strings. */
PK_MUST_USE bool pk_llvm_string_map_order(struct pk_keyed *items, size_t count,
                                          struct pk_arena *arena);

#endif
