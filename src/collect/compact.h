/*
 * compact.h - replacing a spool's runs of one binary with a single run that holds their sums.
 *
 * That frees the disk for a twentieth of what rewriting the output costs. It suits runs that have
 * only counters and bitmaps, as those for coverage do.
 */
#ifndef PK_COLLECT_COMPACT_H
#define PK_COLLECT_COMPACT_H

#include "collect/intake.h"
#include "instr/raw/reader.h"

/* It keeps layouts from one round to the next. A zeroed struct is ready. */
struct pk_compactor {
    struct pk_names *names;
    struct pk_raw_reader reader;
    struct pk_instr_profile scratch;
};

/*
 * Does nothing unless that would at least halve the spool. Otherwise its list is out of date, and
 * it has *nfewer fewer files, each of *file_nbytes.
 */
struct pk_error *pk_compact(struct pk_compactor *compactor, const struct pk_intake *intake,
                            size_t *nfewer, uint64_t *file_nbytes);
void pk_compactor_free(struct pk_compactor *compactor);

#endif
