/* checks.h - whether an output can be added to, and whether it still has what was added. */
#ifndef PK_COLLECT_CHECKS_H
#define PK_COLLECT_CHECKS_H

#include "base/error.h"

/* That it is an indexed profile, empty or missing, and that a rename can replace it. */
struct pk_error *pk_check_output(const char *output, const char *folder);

/* Also that all of it can be read, and that its disk takes a second copy. */
struct pk_error *pk_rehearse_output(const char *output, const char *folder);

/*
 * Sets *has_all to whether every count of an earlier content of the output is at least as large
 * now. Other collectors and merges may add to it, and this tells them from what replaces it.
 */
struct pk_error *pk_output_has_all(const char *output, struct pk_text earlier, bool *has_all);

#endif
