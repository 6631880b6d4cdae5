/*
 * shared.h - large layouts, which threads hold in common.
 *
 * A copy for each thread is faster while it fits in a core's cache. Beyond that, it only multiplies
 * memory by the number of threads. The first thread to meet a layout decodes it, and those that
 * need it meanwhile help.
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

struct pk_known_layout {
    struct pk_raw_layout layout;
    uint64_t last_scan;          /* the number of the last scan that met it, unless it is shared */
    struct pk_layout_sums *sums; /* of its runs, if any have been added; see merge/layout_sums.h */
    struct pk_shared_layout *shared; /* what it is part of, or NULL */
};

struct pk_shared_layout {
    struct pk_known_layout known; /* its layout is constant once it is ready */
    struct pk_shared_layout *_Atomic next;
    size_t nrecords, ncounters;
    atomic_bool is_ready;
    bool is_sound;
    struct pk_stripe whole, stripes[PK_NSTRIPES];
};

/* Set the first two fields, and leave the list empty. */
struct pk_shared_layouts {
    uint64_t smallest_nbytes;    /* of a part that is worth sharing */
    _Atomic int64_t room_nbytes; /* for more parts' layouts */
    struct pk_shared_layout *_Atomic first;
};

bool pk_is_worth_sharing(const struct pk_shared_layouts *layouts, const struct pk_raw_part *part);

/* NULL if there is no room for it, or if the cursor took an error. */
struct pk_known_layout *pk_shared_layout_of(struct pk_shared_layouts *layouts,
                                            const struct pk_raw_part *part, struct pk_cursor *c,
                                            struct pk_name_decoder *decoder,
                                            const struct pk_kernels *kernels);

void pk_shared_layout_free(struct pk_shared_layout *shared);

#endif
