/*
 * partial.h - sample counts as a file, so that machines can each count some recordings.
 *
 * Nothing has been looked up or estimated yet, so the sum of such files gives the very profile that
 * all their recordings would. docs/clusters.md has the layout.
 */
#ifndef PK_GEN_COUNT_PARTIAL_H
#define PK_GEN_COUNT_PARTIAL_H

#include "gen/count/sums.h"
#include "io/sink.h"

#define PK_PARTIAL_MAGIC "\xffpkcount"

void pk_write_partial(const struct pk_sample_sums *sums, const struct pk_code *code,
                      enum pk_sample_content content, struct pk_sink *sink);

/* Whether the file gives the binary's build id. */
bool pk_partial_is_of(const struct pk_file *file, const struct pk_object *object);

/* Adds the file, times counts->weight. */
struct pk_error *pk_read_partial(struct pk_sample_counts *counts, const struct pk_file *file,
                                 enum pk_sample_content *content);

#endif
