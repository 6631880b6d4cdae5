/* overlap.h - the figures of the overlap command as JSON. */
#ifndef PK_VIEW_JSON_OVERLAP_H
#define PK_VIEW_JSON_OVERLAP_H

#include "analysis/compare/selection.h"

struct pk_error *pk_put_instr_overlap_as_json(struct pk_sink *sink, const struct pk_pair *pair,
                                              const struct pk_overlap_selection *selection,
                                              bool context_sensitive);
struct pk_error *pk_put_sample_overlap_as_json(struct pk_sink *sink, const struct pk_pair *pair,
                                               const struct pk_selected_overlap *overlap);

#endif
