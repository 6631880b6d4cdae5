/*
 * correlator.h - finding the functions of raw files that hold only counters.
 *
 * Each part of such a file names its binary by build id. A binary is read once, for all threads,
 * and gives its parts a correlation: one layout, whose runs add up as fast as any others.
 */
#ifndef PK_INSTR_RAW_CORRELATOR_H
#define PK_INSTR_RAW_CORRELATOR_H

#include "instr/raw/binary.h"
#include "instr/raw/part.h"
#include "object/fetch.h"

struct pk_correlator_options {
    struct pk_binary_reading reading;
    const char *const *paths; /* the binaries; if there are none, they are fetched */
    size_t npaths;
    struct pk_fetch_places places;
};

struct pk_correlator;

/* Reads the named binaries, and borrows the places. The caller frees it, even on failure. */
struct pk_error *pk_correlator_new(const struct pk_correlator_options *options,
                                   struct pk_correlator **correlator);
void pk_correlator_free(struct pk_correlator *correlator);

/*
 * Gives a part that lacks some records its correlation, or gives the cursor an error at the part's
 * start. correlator and build_id may be NULL. Any thread may call it.
 */
bool pk_correlate(struct pk_correlator *correlator, struct pk_raw_part *part,
                  const struct pk_name *build_id, struct pk_cursor *c, size_t start);

/*
 * Tells what was amiss in the binaries, and forgets the look-ups that failed, so that the next
 * merge tries them again. No thread may be correlating. correlator may be NULL.
 */
void pk_correlator_end_merge(struct pk_correlator *correlator, const struct pk_listener *listener);

#endif
