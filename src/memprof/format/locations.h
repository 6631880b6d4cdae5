/* locations.h - from places in the source, as DWARF gives them, to frames. */
#ifndef PK_MEMPROF_FORMAT_LOCATIONS_H
#define PK_MEMPROF_FORMAT_LOCATIONS_H

#include "memprof/stacks.h"

struct pk_address_info;

/* What an address stands for. */
struct pk_heap_location {
    const struct pk_heap_stack *stack;   /* NULL if it is unknown, or in the profiler's runtime */
    const struct pk_heap_frame **frames; /* those of the stack */
};

/* One for each place, in the arena. NULL if memory runs out. */
const struct pk_heap_location *pk_locate(struct pk_heap_stacks *stacks, unsigned nthreads,
                                         const struct pk_address_info *places, size_t count,
                                         struct pk_arena *arena);

#endif
