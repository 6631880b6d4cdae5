/* sample_listing.h - a sample profile as "llvm-profdata show --sample" lists it. */
#ifndef PK_VIEW_LLVM_SAMPLE_LISTING_H
#define PK_VIEW_LLVM_SAMPLE_LISTING_H

#include "io/file.h"
#include "sample/order.h"

struct pk_sample_listing {
    const char *function; /* a whole name or a [context]; NULL for all */
    bool as_json;
    bool symbols, detailed_summary, hot_functions;
    uint32_t top_count;
    bool summary_merges_contexts;
};

/* Sorts the profile. */
struct pk_error *pk_list_samples(struct pk_sink *sink, struct pk_sample_profile *profile,
                                 const struct pk_sample_listing *listing);

void pk_list_samples_as_json(struct pk_sink *sink, struct pk_sample_order *order);

/* The table of an extensible binary file. */
struct pk_error *pk_list_sections(struct pk_sink *sink, const struct pk_file *file);

#endif
