/*
 * identify.h - what a file's first bytes say that it is, which holds even if the rest is damaged.
 */
#ifndef PK_INPUT_IDENTIFY_H
#define PK_INPUT_IDENTIFY_H

#include "io/file.h"

enum pk_family { PK_FAMILY_UNKNOWN, PK_FAMILY_INSTR, PK_FAMILY_HEAP, PK_FAMILY_SAMPLE };

struct pk_identity {
    enum pk_family family;
    const char *format;   /* NULL if it is unknown */
    uint64_t version;     /* 0 if it has none */
    const char *producer; /* a guess from the version; or NULL */
};

struct pk_identity pk_identify_file(const struct pk_file *file);

#endif
