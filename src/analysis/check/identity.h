/* identity.h - a file's format and version, and what is likely to have written it. */
#ifndef PK_ANALYSIS_CHECK_IDENTITY_H
#define PK_ANALYSIS_CHECK_IDENTITY_H

#include "input/identify.h"

struct pk_identity {
    enum pk_kind kind;
    const char *format;   /* NULL if it is unknown */
    uint64_t version;     /* 0 if it has none */
    const char *producer; /* a guess from the version; or NULL */
};

struct pk_identity pk_identity_of(const struct pk_file *file);

#endif
