/* for_gcc.h - what GCC needs beside the samples of each line. */
#ifndef PK_GEN_ATTRIBUTE_FOR_GCC_H
#define PK_GEN_ATTRIBUTE_FOR_GCC_H

#include "gen/binary/scopes.h"

struct pk_error *pk_complete_for_gcc(const struct pk_scopes *scopes,
                                     struct pk_sample_profile *profile);

#endif
