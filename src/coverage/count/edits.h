/*
 * edits.h - telling that a source file was edited after it was compiled.
 *
 * A binary has no checksum of its sources, and a checkout makes every file new. So a file counts
 * as edited only if it is newer than all binaries, and its regions no longer fit its text.
 */
#ifndef PK_COVERAGE_COUNT_EDITS_H
#define PK_COVERAGE_COUNT_EDITS_H

#include "coverage/count/file.h"

#define PK_SAY_EDITED "it was edited after it was compiled"

bool pk_cov_is_newer_than_build(const struct pk_coverage *coverage, const struct pk_cov_file *file);

/* The first line on which a region does not fit, or 0. */
uint32_t pk_cov_find_edit(const struct pk_coverage *coverage, const struct pk_cov_listing *listing,
                          struct pk_text text);

#endif
