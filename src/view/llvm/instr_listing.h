/* instr_listing.h - an instrumentation profile as "llvm-profdata show" lists it. */
#ifndef PK_VIEW_LLVM_INSTR_LISTING_H
#define PK_VIEW_LLVM_INSTR_LISTING_H

#include "instr/profile.h"
#include "io/sink.h"

struct pk_instr_listing {
    /* Which functions: */
    bool all_functions;
    const char *name_part; /* those whose names hold it; NULL for none */
    bool context_sensitive;
    uint64_t value_cutoff;
    /* What to say of each: */
    bool counts;
    bool values[PK_NVALUE_KINDS];
    /* Or instead: */
    bool as_text, covered_names, names_below_cutoff;
    /* What to say at the end: */
    uint32_t top_count;
    bool hot_functions;
    uint32_t hot_share;        /* of the total count, which the hot counts make */
    const uint64_t *hot_count; /* the lowest one; NULL to go by hot_share */
    bool detailed_summary, binary_ids, version, traces;
    const uint32_t *cutoffs; /* NULL for the usual ones */
    size_t ncutoffs;
};

struct pk_error *pk_list_instr(struct pk_sink *sink, const struct pk_instr_profile *profile,
                               const struct pk_instr_listing *listing);

#endif
