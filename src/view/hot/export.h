/* export.h - an outline for other viewers. Both are false if memory runs out. */
#ifndef PK_VIEW_HOT_EXPORT_H
#define PK_VIEW_HOT_EXPORT_H

#include "analysis/outline/outline.h"
#include "io/sink.h"

/* A line "OUTER;INNER COUNT" for each stack, as flamegraph.pl, inferno and speedscope read. */
PK_MUST_USE bool pk_put_folded(struct pk_sink *sink, const struct pk_outline *outline);

/* pprof's profile.proto, in gzip. Its numbers are signed, so the total must be below 2^63. */
PK_MUST_USE bool pk_put_pprof(struct pk_sink *sink, const struct pk_outline *outline);

#endif
