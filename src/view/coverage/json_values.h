/* json_values.h - the values of LLVM's JSON export, which has no spaces and sorts its keys. */
#ifndef PK_VIEW_COVERAGE_JSON_VALUES_H
#define PK_VIEW_COVERAGE_JSON_VALUES_H

#include "coverage/count/file.h"
#include "io/sink.h"

/* What an LLVM release's export has. */
struct pk_json_schema {
    unsigned first_release;
    const char *version;
    bool has_gaps, has_branches, has_mcdc, has_results, has_vectors;
};

const struct pk_json_schema *pk_json_schema_of(unsigned release);

/* Each item of an array is written with a comma after it, and this replaces the last comma. */
static inline void pk_end_array(struct pk_sink *sink)
{
    sink->used -= sink->used && sink->buffer[sink->used - 1] == ',';
    pk_put_byte(sink, ']');
}

/* These write items of an array, to a sink in memory. */
void pk_put_json_region(struct pk_sink *sink, const struct pk_cov_region *region);
void pk_put_json_segments(struct pk_sink *sink, struct pk_cov_segments segments,
                          const struct pk_json_schema *schema);
void pk_put_json_decisions(struct pk_sink *sink, const struct pk_cov_decision *decisions,
                           size_t count, const struct pk_json_schema *schema);

void pk_put_json_summary(struct pk_sink *sink, const struct pk_cov_summary *summary,
                         const struct pk_json_schema *schema);

#endif
