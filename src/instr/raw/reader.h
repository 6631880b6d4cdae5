/*
 * reader.h - reading raw files, and paying for each layout once.
 *
 * Scanning checks a whole file and yields a run for each of its parts. A run can then be expanded
 * into records or, far faster, added to the sums of its layout (see merge/layout_sums.h).
 */
#ifndef PK_INSTR_RAW_READER_H
#define PK_INSTR_RAW_READER_H

#include "instr/raw/correlator.h"
#include "instr/raw/shared.h"
#include "instr/raw/values.h"

/* No program lives long enough to pass this, so LLVM takes a larger raw count for damage. */
#define PK_LARGEST_PLAUSIBLE_COUNT (UINT64_C(1) << 56)

/* One part of a file. It borrows from the file, and from the profile that was scanned into. */
struct pk_raw_run {
    struct pk_raw_part part;
    struct pk_known_layout *known;
    const struct pk_name *build_id; /* or NULL */
    struct pk_raw_site *sites;
    const uint8_t *counters; /* as 8-byte words in the host's order */
    uint64_t bound;          /* no count of the run is larger */
};

/* One per thread. */
struct pk_raw_reader {
    const struct pk_kernels *kernels;
    struct pk_name_decoder decoder;
    struct pk_correlator *correlator; /* NULL at first; its owner may lend one */
    struct pk_shared_layouts *shared; /* likewise */
    struct pk_map addresses;          /* scratch space for values.h */
    PK_VEC(struct pk_known_layout *) known;
    struct pk_known_layout *spare;                 /* forgotten, and kept for its memory */
    size_t footprint_nbytes, max_footprint_nbytes; /* of those; its owner may lower the limit */
    uint64_t nscans;
    PK_VEC(struct pk_raw_run) runs; /* of the last scan */
    size_t sound_nbytes;            /* what those take of its file, before any fault */
};

/* cache may be NULL. */
void pk_raw_reader_init(struct pk_raw_reader *reader, struct pk_namer *namer,
                        struct pk_chunk_cache *cache);
void pk_raw_reader_free(struct pk_raw_reader *reader);

/* Fills reader->runs, and everything in the empty profile but its records. */
struct pk_error *pk_raw_scan(struct pk_raw_reader *reader, const struct pk_file *file,
                             struct pk_instr_profile *profile);

/* An error if the file of the last scan has an impossible count, or modules that cannot add up. */
struct pk_error *pk_raw_check_counts(const struct pk_raw_reader *reader,
                                     const struct pk_file *file);

/* Appends a run's records to the profile that it was scanned into. */
PK_MUST_USE bool pk_raw_expand(const struct pk_raw_run *run, struct pk_instr_profile *profile);

/* A layout that should be forgotten to keep memory bounded, or NULL. */
struct pk_known_layout *pk_raw_stalest(const struct pk_raw_reader *reader);
void pk_raw_forget(struct pk_raw_reader *reader, struct pk_known_layout *known);

/* Forgets all such, with any sums that they have. */
void pk_raw_forget_stale(struct pk_raw_reader *reader);

#endif
