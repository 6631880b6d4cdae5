/*
 * sources.h - the files and lines behind an outline's locations, from the binaries' DWARF.
 *
 * A profile counts lines from each function's first, or numbers its probes. Only the binary knows
 * where the function starts, and where each probe lies.
 */
#ifndef PK_ANALYSIS_OUTLINE_SOURCES_H
#define PK_ANALYSIS_OUTLINE_SOURCES_H

#include "analysis/outline/outline.h"
#include "object/dwarf/address_lookup.h"

struct pk_function_source {
    const struct pk_name *file; /* NULL if functions in several places have this name */
    uint32_t first_line;
    struct pk_counts votes; /* by probe and then line: how many copies of the probe lie there */
};

/*
 * Gives sources to the functions that the binaries, one or more, describe. If the outline is
 * with_idle, their other functions join it. It fails or warns if they seem to be of another
 * program. nthreads is 0 for one on each core.
 */
struct pk_error *pk_find_sources(struct pk_outline *outline, const char *const *binaries,
                                 size_t nbinaries, unsigned nthreads,
                                 const struct pk_listener *listener);

/* The path of the function's file, or NULL. */
static inline const struct pk_name *pk_file_of(const struct pk_outline_function *function)
{
    return function->source ? function->source->file : NULL;
}

/* How to read the first half of a location. */
enum pk_site_kind { PK_SITE_IS_LINE, PK_SITE_IS_PROBE, PK_SITE_IS_COLUMN, PK_SITE_IS_NUMBER };

enum pk_site_kind pk_site_kind_of(const struct pk_outline *outline);

struct pk_source_place {
    int64_t number; /* of a probe or a counter; or of a line, from the function's first */
    bool is_known;  /* in the source */
    uint32_t line;  /* in the function's file; 0 for code that the compiler gave no line */
};

struct pk_source_place pk_source_place_of(enum pk_site_kind kind,
                                          const struct pk_outline_function *function,
                                          uint64_t location);

/* The rest is for the files in this folder. */

/* Notes that a copy of the probe lies on that line. False if memory runs out. */
PK_MUST_USE bool pk_vote_for_line(struct pk_outline *outline, struct pk_outline_function *function,
                                  uint32_t probe, uint32_t line);

/* Votes for each probe that has an address. The functions must have their sources. */
struct pk_error *pk_find_probe_lines(struct pk_outline *outline, struct pk_object *object,
                                     struct pk_address_lookup *lookup);

#endif
