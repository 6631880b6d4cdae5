/*
 * raw_addresses.h - the distinct addresses in the stacks of a raw file, and what they stand for.
 *
 * A file has many stacks but few distinct addresses, so each is symbolized once. Every address of
 * every stack is then looked up here, in a table that all threads share without a lock.
 */
#ifndef PK_MEMPROF_FORMAT_RAW_ADDRESSES_H
#define PK_MEMPROF_FORMAT_RAW_ADDRESSES_H

#include "memprof/format/raw_dumps.h"

enum { PK_NCOPIED_FRAMES = 3 };

/* All that expanding a stack usually needs of an address, in half a cache line. */
struct pk_address_slot {
    _Atomic uint64_t address;
    /* The position of its first mention. Once symbolized, where an allocation first has it further
     * out than innermost. */
    _Atomic uint64_t first;
    /* From its location. Few have more frames, so nearly all take one copy of a fixed size. */
    uint32_t frames[PK_NCOPIED_FRAMES], depth;
};

struct pk_raw_address {
    struct pk_address_slot *slot;
    _Atomic uint64_t first_innermost; /* where an allocation first has it so */
};

/* Starts zeroed. */
struct pk_raw_addresses {
    struct pk_address_slot *slots;   /* one more than nslots: the last is for the address 0 */
    size_t nslots;                   /* a power of two */
    unsigned shift;                  /* that takes a hash to a slot */
    uint32_t *indices;               /* for each slot, in the next two */
    struct pk_heap_address *answers; /* both in the order in which the file first has them */
    struct pk_raw_address *items;
    size_t count;
};

/* Fails if a context has no stack. */
struct pk_error *pk_gather_addresses(struct pk_raw_addresses *addresses,
                                     const struct pk_raw_dumps *dumps);
struct pk_error *pk_symbolize_addresses(struct pk_raw_addresses *addresses, unsigned nthreads,
                                        struct pk_symbolizer *symbolizer,
                                        const struct pk_heap_profile *profile);
void pk_raw_addresses_free(struct pk_raw_addresses *addresses);

/* The slot that has an address, or the free one where it belongs. */
static inline struct pk_address_slot *pk_slot_of_address(const struct pk_raw_addresses *addresses,
                                                         uint64_t address)
{
    if (!address)
        return &addresses->slots[addresses->nslots];
    size_t index =
        (size_t)(address * 0x9e3779b97f4a7c15U >> addresses->shift); /* Fibonacci hashing */
    for (;; index = (index + 1) & (addresses->nslots - 1)) {
        struct pk_address_slot *slot = &addresses->slots[index];
        uint64_t held = atomic_load_explicit(&slot->address, memory_order_relaxed);
        if (__builtin_expect(held == address, true) || !held)
            return slot;
    }
}

#endif
