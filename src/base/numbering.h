/* numbering.h - numbering the distinct keys of a list as one loop would, but on several threads. */
#ifndef PK_BASE_NUMBERING_H
#define PK_BASE_NUMBERING_H

#include "base/vec.h"

/* Keys are numbered from 0, in the order in which they first appear. */
struct pk_numbering {
    uint32_t *numbers; /* for each item of the list */
    uint32_t *firsts;  /* by number: the first item that has it */
    size_t count;      /* of distinct keys */
};

/* Free it even if this fails, as it does if memory runs out or 32 bits cannot count the items. */
PK_MUST_USE bool pk_number_keys(struct pk_numbering *numbering, const uint64_t *keys, size_t nitems,
                                unsigned nthreads);
void pk_numbering_free(struct pk_numbering *numbering);

#endif
