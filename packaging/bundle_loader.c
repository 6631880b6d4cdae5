/*
 * bundle_loader.c - base/loader.h for the static program in the tarball.
 *
 * A static program can load a library only together with the very glibc that it was linked with.
 * So the tarball carries that too, and nothing is ever taken from the system.
 */
#include <errno.h>
#include <gnu/lib-names.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/loader.h"

#define BUNDLE "../lib/profkit"

/* The folder of the program itself, and not of a link to it. */
static bool find_own_folder(char folder[PATH_MAX])
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const char *started_as = (const char *)getauxval(AT_EXECFN); /* for a root without /proc */
    if (!realpath("/proc/self/exe", folder) && !realpath(started_as, folder))
        return false;
    char *slash = strrchr(folder, '/');
    if (slash)
        *slash = '\0';
    return true;
}

struct pk_error *pk_load_library(const char *soname, void **library)
{
    char folder[PATH_MAX], path[2 * PATH_MAX];
    if (!find_own_folder(folder))
        return pk_error_errno("the program's own path", errno);
    snprintf(path, sizeof path, "%s/" BUNDLE "/%s", folder, soname);
    if (access(path, F_OK) != 0)
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "this static profkit loads only what its tarball has in %s/" BUNDLE
                         ", and it is not there",
                         folder);

    /* Each finds what it needs already loaded, so the system's folders are never searched. */
    const char *const names[] = {LD_SO, LIBC_SO, soname};
    for (size_t i = 0; i < PK_COUNT_OF(names); i++) {
        snprintf(path, sizeof path, "%s/" BUNDLE "/%s", folder, names[i]);
        if (!(*library = dlopen(path, RTLD_NOW)))
            return pk_errorf(PK_ERR_UNSUPPORTED, "%s", dlerror());
    }
    return NULL;
}
