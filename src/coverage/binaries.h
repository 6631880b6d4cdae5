/* binaries.h - completing a catalog with the binaries that a profile names by their build ids. */
#ifndef PK_COVERAGE_BINARIES_H
#define PK_COVERAGE_BINARIES_H

#include "coverage/mapping/catalog.h"
#include "instr/profile.h"
#include "object/fetch.h"

struct pk_cov_fetch {
    struct pk_fetch_places places;
    const char *machine;      /* or NULL */
    const char *profile_path; /* for messages */
    bool requires_all;
    const struct pk_listener *listener;
};

struct pk_error *pk_cov_fetch_binaries(struct pk_cov_catalog *catalog,
                                       const struct pk_instr_profile *profile,
                                       const struct pk_cov_fetch *fetch);

/* An error, unless one of the binaries that were added has mappings. */
struct pk_error *pk_cov_require_mappings(const struct pk_cov_catalog *catalog,
                                         const struct pk_cov_binary *binaries, size_t count);

#endif
