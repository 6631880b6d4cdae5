/*
 * layout.h - what all runs of one binary have in common.
 *
 * Their raw files hold the same function records and names, and differ only in counters, bitmaps,
 * values and run-time addresses. A layout is those records and names decoded once, with a copy of
 * their bytes by which to recognize the next run.
 */
#ifndef PK_INSTR_RAW_LAYOUT_H
#define PK_INSTR_RAW_LAYOUT_H

#include "base/kernels.h"
#include "instr/raw/name_chunks.h"
#include "instr/raw/part.h"
#include "instr/raw/sections.h"

/*
 * Each "first" is an index into the items of a whole run. A weak definition that lost to another
 * (see claims.h) has no counts if it only repeats the winner. Otherwise its counts are zeros, which
 * lie after those of the file.
 */
struct pk_raw_function {
    struct pk_name *name;
    uint64_t hash;
    uint32_t first_counter, ncounts; /* after the timestamp, if there is one */
    uint32_t first_bitmap_byte, bitmap_nbytes;
    uint32_t first_site;
    uint32_t nsites[PK_NVALUE_KINDS];
};

struct pk_counter_span {
    uint32_t start, end;
};

typedef PK_VEC(struct pk_counter_span) pk_counter_span_list;

struct pk_raw_layout {
    struct pk_raw_part model; /* its records, names and vtable names point at our copies */

    /* The bits of four records that are the same in every run. */
    uint64_t record_mask[PK_MASK_UNIT_NWORDS * PK_RAW_MAX_RECORD_NBYTES / 8];
    struct pk_raw_function *functions; /* one for each record, and then the correlated ones */
    size_t nfunctions;
    uint32_t nzero_counters, nzero_bitmap_bytes; /* zeros after those of a run */
    pk_counter_span_list unclaimed_counters, unclaimed_bitmap;
    PK_VEC(uint32_t) with_sites; /* indices into functions */
    size_t nsites;
    pk_name_list vtable_names;
    size_t footprint_nbytes; /* roughly, the memory that it and its sums take */
    struct pk_arena arena;
    struct pk_arena copies; /* for the model, which only recognizing a run needs */
};

/* Decodes part into layout, which is zeroed or holds an earlier one. The cursor takes any error. */
bool pk_raw_layout_decode(struct pk_raw_layout *layout, const struct pk_raw_part *part,
                          struct pk_cursor *c, struct pk_name_decoder *decoder);
void pk_raw_layout_free(struct pk_raw_layout *layout);

/* Compares every byte that decoding would read. A build id is never taken as proof. */
bool pk_raw_layout_matches(const struct pk_raw_layout *layout, const struct pk_raw_part *part,
                           const struct pk_kernels *kernels);

/* Whether the function's counters are in the file, and its own. */
static inline bool pk_raw_has_counters(const struct pk_raw_layout *layout,
                                       const struct pk_raw_function *function)
{
    return function->first_counter < layout->model.counters.count;
}

/* The counters that a function's timestamp takes up. */
static inline uint32_t pk_raw_timestamp_ncounters(const struct pk_raw_part *part)
{
    return part->origin.flags & PK_FLAG_TEMPORAL ? 8U / part->counter_nbytes : 0;
}

/*
 * Copies of a weak function may share counters, but records that claim far more than the file holds
 * would turn a small file into a huge profile.
 */
static inline uint64_t pk_raw_most_claimed(const struct pk_raw_part *part)
{
    enum { MAX_SHARING_FACTOR = 8, SHARING_ALLOWANCE = 1 << 22 };
    return ((uint64_t)part->counters.count + part->bitmap.count) * MAX_SHARING_FACTOR +
           SHARING_ALLOWANCE;
}

/* The data of one run, or the sums of several, in a layout's order. */
struct pk_raw_counts {
    uint64_t *counters;
    uint8_t *bitmap;
    struct pk_site *sites;
};

PK_MUST_USE bool pk_raw_counts_init(struct pk_raw_counts *counts,
                                    const struct pk_raw_layout *layout, struct pk_arena *arena);

/* A function as a record that borrows from counts. */
static inline struct pk_record pk_raw_layout_record(const struct pk_raw_layout *layout,
                                                    size_t index,
                                                    const struct pk_raw_counts *counts)
{
    const struct pk_raw_function *function = &layout->functions[index];
    struct pk_record record = {
        .name = function->name,
        .hash = function->hash,
        .counts = counts->counters + function->first_counter,
        .ncounts = function->ncounts,
        .bitmap = counts->bitmap + function->first_bitmap_byte,
        .bitmap_nbytes = function->bitmap_nbytes,
        .sites = counts->sites + function->first_site,
        .ordinal = (uint32_t)index,
    };
    memcpy(record.nsites, function->nsites, sizeof record.nsites);
    return record;
}

#endif
