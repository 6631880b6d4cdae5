/*
 * piles.h - dealing items into piles on several cores, and the sorts that are built on that.
 *
 * Each pile keeps its items in their first order. So work whose result depends on that order can
 * run pile by pile, if the items that affect each other share a pile.
 */
#ifndef PK_BASE_PILES_H
#define PK_BASE_PILES_H

#include "base/sort.h"

enum { PK_MAX_NPILES = 1 << 10 };

struct pk_piles {
    uint32_t *items; /* their indices, pile after pile */
    size_t *starts;  /* of each pile among those, and then the end */
    size_t count;
};

/*
 * Asks pile_of() once for each item below nitems, from any thread. False if memory runs out. Free
 * the piles even then.
 */
PK_MUST_USE bool pk_deal(struct pk_piles *piles, unsigned nthreads, size_t nitems, size_t npiles,
                         size_t (*pile_of)(const void *context, size_t item), const void *context);
void pk_piles_free(struct pk_piles *piles);

/* One of npiles, evenly by the high bits of a hash. */
static inline size_t pk_pile_of_hash(uint64_t hash, size_t npiles)
{
    return (size_t)((hash >> 32) * npiles >> 32);
}

/* As pk_sort_keyed() and pk_sort_names(), on as many of nthreads as the count is worth. */
PK_MUST_USE bool pk_sort_keyed_on(unsigned nthreads, struct pk_keyed *items, size_t count);
PK_MUST_USE bool pk_sort_names_on(unsigned nthreads, struct pk_name **names, size_t count);

#endif
