/* listing.h - listing the functions of a heap profile as text, on several threads. */
#ifndef PK_MEMPROF_FORMAT_LISTING_H
#define PK_MEMPROF_FORMAT_LISTING_H

#include "io/sink.h"
#include "memprof/profile.h"

/* The forms that a listing's items take. Both listings give their two lists the same headings. */
struct pk_heap_listing {
    void (*put_heading)(struct pk_sink *sink, const struct pk_heap_function *function);
    void (*put_allocation)(struct pk_sink *sink, struct pk_allocation *allocation,
                           const struct pk_heap_stacks *stacks);
    void (*put_call_site)(struct pk_sink *sink, const struct pk_heap_call_site *site,
                          const struct pk_heap_stacks *stacks);
};

/* False if memory runs out. */
PK_MUST_USE bool pk_list_heap_functions(struct pk_sink *sink, const struct pk_heap_listing *listing,
                                        const struct pk_heap_profile *profile,
                                        const struct pk_heap_stacks *stacks, unsigned nthreads);

#endif
