/*
 * search_trees.h - tables of MD5s that a compiler searches in the file, without loading them.
 *
 * Such a table is a complete binary search tree, level by level: the children of item i are items
 * 2i + 1 and 2i + 2. LLVM calls this the Eytzinger layout, and has it after release 23.
 */
#ifndef PK_SAMPLE_FORMAT_SEARCH_TREES_H
#define PK_SAMPLE_FORMAT_SEARCH_TREES_H

#include "sample/order.h"

/* A table of names is three trees in a row. The first two have the functions with a profile. */
enum pk_name_tree { PK_TREE_WITH_INLINEES, PK_TREE_FLAT, PK_TREE_OF_THE_REST, PK_NNAME_TREES };

/* False if memory runs out. */
PK_MUST_USE bool pk_make_search_tree(struct pk_keyed *items, size_t count);

/*
 * Ranks the functions of a profile without contexts by their places in the three trees, and gives
 * the size of each. False if memory runs out.
 */
PK_MUST_USE bool pk_rank_by_search_trees(struct pk_sample_order *order,
                                         size_t sizes[PK_NNAME_TREES]);

#endif
