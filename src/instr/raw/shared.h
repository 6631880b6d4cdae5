/*
 * shared.h - large layouts, which threads hold in common.
 *
 * A copy for each thread is faster while it fits in a core's cache. Beyond that, it only multiplies
 * memory by the number of threads.
 */
#ifndef PK_INSTR_RAW_SHARED_H
#define PK_INSTR_RAW_SHARED_H

#include "instr/raw/layout.h"

enum { PK_NSTRIPES = 64 };

/* Guards one share of a layout's sums, so that many threads can add at once. */
struct pk_stripe {
    struct pk_mutex lock;
    struct pk_arena arena;
};

struct pk_shared_layout {
    struct pk_raw_layout layout; /* constant once it is decoded */
    struct pk_layout_sums *sums; /* see merge/layout_sums.h */
    struct pk_stripe whole, stripes[PK_NSTRIPES];

    /* Under the pool's lock. */
    struct pk_layout_pool *pool;
    uint64_t number;
    size_t nrecords, ncounters, nholders;
    bool is_decoded;
};

struct pk_layout_pool {
    struct pk_mutex lock;
    PK_VEC(struct pk_shared_layout *) held; /* by rising number */
    uint64_t nmade;
};

void pk_layout_pool_init(struct pk_layout_pool *pool);
void pk_layout_pool_free(struct pk_layout_pool *pool);

bool pk_is_worth_sharing(const struct pk_raw_part *part);

/*
 * Holds the first layout with a number above after that may be this part's; the caller compares.
 * If there is none, it decodes the part's own and sets *is_own. NULL if the cursor took an error.
 */
struct pk_shared_layout *pk_hold_layout(struct pk_layout_pool *pool, uint64_t after,
                                        const struct pk_raw_part *part, struct pk_cursor *c,
                                        struct pk_name_decoder *decoder, bool *is_own);

/* True for the last holder, who then has it alone, and frees it. */
bool pk_let_go_of_layout(struct pk_shared_layout *shared);
void pk_shared_layout_free(struct pk_shared_layout *shared);

#endif
