/*
 * symbolizer.h - turning the addresses in raw heap profiles into frames.
 *
 * A binary is opened when the first raw file needs it, and each of its addresses is looked up once
 * for all files and threads.
 */
#ifndef PK_MEMPROF_FORMAT_SYMBOLIZER_H
#define PK_MEMPROF_FORMAT_SYMBOLIZER_H

#include "memprof/format/locations.h"
#include "memprof/profile.h"

/* An address in a process, and the answer: NULL if the address is to be left out of stacks. */
struct pk_heap_address {
    uint64_t address;
    const struct pk_heap_location *location;
};

struct pk_symbolizer;

/* Borrows the paths and the table. nthreads is 0 to choose. NULL if memory runs out. */
struct pk_symbolizer *pk_symbolizer_new(const char *const *paths, size_t npaths,
                                        struct pk_heap_stacks *stacks, unsigned nthreads);
void pk_symbolizer_free(struct pk_symbolizer *symbolizer);

/*
 * Answers distinct addresses of the process that had the profile's segments. Any thread may call.
 */
struct pk_error *pk_symbolize(struct pk_symbolizer *symbolizer,
                              const struct pk_heap_profile *profile,
                              struct pk_heap_address *addresses, size_t count);

/* Tells of debug information that was missing, once no thread is symbolizing. */
void pk_symbolizer_warn(const struct pk_symbolizer *symbolizer, const struct pk_listener *listener);

#endif
