/* magic.h - telling perf.data by its first bytes, in either byte order. */
#ifndef PK_GEN_PERF_MAGIC_H
#define PK_GEN_PERF_MAGIC_H

#include <stdbool.h>
#include <stddef.h>

enum { PK_PERF_MAGIC_NBYTES = 8 };

bool pk_starts_perf_data(const void *bytes, size_t nbytes);

/* Once it is decompressed. False if it cannot be read. */
bool pk_is_perf_data(const char *path);

#endif
