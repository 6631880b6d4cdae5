/*
 * loader.h - shared libraries that are loaded when they are needed.
 *
 * Callers start a process for each file, and every linked library slows every start. A loaded one
 * stays loaded, since some cannot be unloaded safely.
 */
#ifndef PK_BASE_LOADER_H
#define PK_BASE_LOADER_H

#include <dlfcn.h>

#include "base/error.h"

/* The tarball's static program links packaging/bundle_loader.c in place of loader.c. */
struct pk_error *pk_load_library(const char *soname, void **library);

/* Sets the function pointer at destination. False if the library has no such name. */
static inline bool pk_load_function(void *library, const char *name, void *destination)
{
    void *address = dlsym(library, name);
    memcpy(destination, (const void *)&address, sizeof address);
    return address != NULL;
}

/* Takes the error of pk_load_library(), or NULL if it was a function that was missing. */
static inline struct pk_error *pk_error_not_loaded(const char *user, const char *soname,
                                                   struct pk_error *cause)
{
    struct pk_error *err = pk_errorf(PK_ERR_UNSUPPORTED, "%s needs %s: %s", user, soname,
                                     cause ? cause->message : "it lacks a function");
    pk_error_free(cause);
    return err;
}

#endif
