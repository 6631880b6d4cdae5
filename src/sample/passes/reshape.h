/* reshape.h - the passes that a user can ask for, in the order in which LLVM runs them. */
#ifndef PK_SAMPLE_PASSES_RESHAPE_H
#define PK_SAMPLE_PASSES_RESHAPE_H

#include "sample/passes/passes.h"
#include "sample/summarize.h"

enum pk_sample_layout { PK_LAYOUT_AS_READ, PK_LAYOUT_NEST, PK_LAYOUT_FLAT };

struct pk_reshaping {
    struct pk_cold_policy cold; /* its threshold comes from the summary */
    const struct pk_summary_settings *summary;
    enum pk_sample_layout layout;
    bool copies_to_base;
    const struct pk_filter *filter;
};

struct pk_error *pk_reshape(struct pk_sample_profile *profile, const struct pk_reshaping *how,
                            const struct pk_listener *listener);

#endif
