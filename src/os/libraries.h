/*
 * libraries.h - shared libraries that are loaded when they are needed.
 *
 * Callers start a process for each file, and every linked library slows every start. A loaded one
 * stays loaded, since some cannot be unloaded safely.
 */
#ifndef PK_OS_LIBRARIES_H
#define PK_OS_LIBRARIES_H

#include "os/compiler.h"

struct pk_import {
    const char *name;
    void *pointer; /* the address of the function pointer to set */
};

/* Returns NULL, or the cause of a failure. The tarball has packaging/static_libraries.c instead. */
const char *pk_load_library(const char *soname, const struct pk_import *imports, size_t count);

#endif
