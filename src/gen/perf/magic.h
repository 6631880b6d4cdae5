/* magic.h - telling perf.data without loading it. */
#ifndef PK_GEN_PERF_MAGIC_H
#define PK_GEN_PERF_MAGIC_H

#include "input/identify.h"

/* Once it is decompressed. False if it cannot be read. */
bool pk_is_perf_data(const char *path);

#endif
