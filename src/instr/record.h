/*
 * record.h - one function's counts, and how two of them add up.
 *
 * A function is known by its name and by a hash of its control flow. Beside counters it may have an
 * MC/DC bitmap, and value sites: places that saw various call targets, sizes or vtables.
 */
#ifndef PK_INSTR_RECORD_H
#define PK_INSTR_RECORD_H

#include "base/arena.h"
#include "base/bytes.h"
#include "base/names.h"
#include "base/ratio.h"
#include "profkit.h" /* for the kinds of value */

/*
 * A first counter above the largest count is a mark: the function is warm or hot, counts unknown.
 */
#define PK_MAX_COUNT (UINT64_MAX - 2)
#define PK_PSEUDO_WARM (UINT64_MAX - 1)
#define PK_PSEUDO_HOT UINT64_MAX

/* In IR profiles, the hash bit of records made after inlining. */
#define PK_HASH_CONTEXT_SENSITIVE (UINT64_C(1) << 60)

enum { PK_NVALUE_KINDS = PK_VTABLES + 1, PK_MAX_VALUES_PER_SITE = 255 };

struct pk_value {
    uint64_t value; /* a size, or the MD5 of a name; 0 for a target outside the profiled code */
    uint64_t count;
};

struct pk_site {
    struct pk_value *values;
    uint32_t count;
    uint32_t capacity; /* 0 while the values are in their file's order; see site.c */
};

/* How a front-end record relates to the hash versions of clang; see aliases.h. */
enum pk_alias_mark {
    PK_MARK_HASH_V4 = 1 << 0, /* older compilers know it by one of 16 hashes */
    PK_MARK_TWIN = 1 << 1,    /* it has its V3 hash, and stands for the V4 hash too */
    PK_MARK_COPY = 1 << 2,    /* it repeats another record, so summaries skip it */
};

struct pk_record {
    struct pk_name *name;
    uint64_t hash;
    uint64_t *counts; /* at least one */
    uint8_t *bitmap;
    uint8_t *uniformity;   /* for GPU code, a bit per counter: whole waves ran it together */
    struct pk_site *sites; /* those of each kind in turn */
    uint32_t ncounts, bitmap_nbytes, uniformity_nbytes;
    uint32_t nsites[PK_NVALUE_KINDS];
    uint32_t ordinal; /* orders it among its namesakes in its file; after a merge, the lowest */
    uint8_t marks;
};

static inline bool pk_record_is_pseudo(const struct pk_record *record)
{
    return record->counts[0] > PK_MAX_COUNT;
}

/* With kind PK_NVALUE_KINDS, the number of sites in all. */
static inline size_t pk_sites_before(const uint32_t nsites[PK_NVALUE_KINDS], unsigned kind)
{
    size_t count = 0;
    for (unsigned earlier = 0; earlier < kind; earlier++)
        count += nsites[earlier];
    return count;
}

static inline size_t pk_record_nsites(const struct pk_record *record)
{
    return pk_sites_before(record->nsites, PK_NVALUE_KINDS);
}

/* The kinds of value for which the record has sites. */
static inline unsigned pk_record_nvalue_kinds(const struct pk_record *record)
{
    unsigned count = 0;
    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++)
        count += record->nsites[kind] > 0;
    return count;
}

/* The record must have sites. */
static inline struct pk_site *pk_record_sites(const struct pk_record *record, unsigned kind)
{
    return record->sites + pk_sites_before(record->nsites, kind);
}

/* The number of records, from the first, that share its name. */
static inline size_t pk_namesakes(const struct pk_record *first, const struct pk_record *end)
{
    const struct pk_record *record = first;
    while (record < end && record->name == first->name)
        record++;
    return (size_t)(record - first);
}

/* Where an addition allocates, and what went wrong in it. */
struct pk_adder {
    struct pk_arena *arena;
    uint64_t weight;
    bool saturated;
    bool out_of_memory;
};

/*
 * Adds source, which it may reorder, to site. A value may occur several times in a site, as unknown
 * targets do; the largest of them is then added to the largest, and so on, which makes the sum
 * independent of the order of additions.
 */
void pk_site_add(struct pk_site *site, struct pk_site *source, struct pk_adder *adder);

/* By rising value: the order that breaks ties between equal counts in a merged record. */
void pk_site_order_by_value(struct pk_site *site);

/* By falling count, keeping what a file can hold. Ends the site's life as a sum. */
PK_MUST_USE bool pk_site_order_by_count(struct pk_site *site);

/* Moves the values to a copy in an arena. False if memory runs out. */
PK_MUST_USE bool pk_site_detach(struct pk_site *site, struct pk_arena *arena);

/* Whether the record has counters and nothing else, as most do. */
static inline bool pk_record_is_plain(const struct pk_record *record)
{
    return !(record->bitmap_nbytes | record->uniformity_nbytes | record->nsites[PK_CALL_TARGETS] |
             record->nsites[PK_MEMOP_SIZES] | record->nsites[PK_VTABLES]);
}

/* Adds a record's counters to as many sums. None ends above limit. */
static inline void pk_add_counts(uint64_t *sums, const struct pk_record *source, uint64_t limit,
                                 struct pk_adder *adder)
{
    uint64_t weight = adder->weight;
    for (size_t i = 0, count = source->ncounts; i < count; i++)
        sums[i] = pk_add_weighted(sums[i], source->counts[i], weight, limit, &adder->saturated);
}

/*
 * Adds source to a record that has as many counters. Its bitmap, and each kind of its values, are
 * added only if they have the record's shape. No counter ends above limit.
 */
void pk_record_add(struct pk_record *record, const struct pk_record *source, uint64_t limit,
                   struct pk_adder *adder);

/* Moves the record's arrays to copies in an arena. False if memory runs out. */
PK_MUST_USE bool pk_record_detach(struct pk_record *record, struct pk_arena *arena);

/* Whether the two hold the same data, whatever their names and hashes. */
bool pk_record_data_equal(const struct pk_record *a, const struct pk_record *b);

/* The sum of the counters, which stops at the largest number. 0 for a pseudo count. */
uint64_t pk_record_sum(const struct pk_record *record);

uint64_t pk_record_max_count(const struct pk_record *record);

/* Scales counters and values. A pseudo count stays as it is. */
void pk_record_scale(const struct pk_record *record, struct pk_scaler *scaler);

#endif
