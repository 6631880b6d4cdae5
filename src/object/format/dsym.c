#include "object/format/dsym.h"

#include "base/paths.h"
#include "os/files.h"

/* Finder leaves hidden files in any folder, and archives made on macOS have one for each file. */
struct pk_error *pk_find_in_dsym(const char **path, struct pk_arena *arena)
{
    struct pk_status status;
    if (pk_status_of(*path, &status) != 0 || status.type != PK_DIRECTORY)
        return NULL;
    const char *folder = pk_path_from(arena, *path, "Contents/Resources/DWARF");
    if (!folder)
        return pk_error_nomem();
    struct pk_listing listing;
    int errnum = pk_list_directory(folder, &listing);
    const char *name = NULL;
    size_t count = 0;
    for (size_t i = 0; i < listing.count; i++) {
        if (pk_listed_name(&listing, i)[0] != '.') {
            name = pk_listed_name(&listing, i);
            count++;
        }
    }
    struct pk_error *err = NULL;
    if (errnum == ENOENT || errnum == ENOTDIR)
        err = pk_errorf(
            PK_ERR_IO,
            "%s: Is a directory, and not a dSYM bundle: it lacks Contents/Resources/DWARF", *path);
    else if (errnum)
        err = pk_error_errno(folder, errnum);
    else if (!name)
        err = pk_errorf(PK_ERR_MALFORMED, "%s: no objects found in dSYM bundle", *path);
    else if (count > 1)
        err = pk_errorf(
            PK_ERR_UNSUPPORTED,
            "%s: using multiple objects is not yet supported: name one of the %zu files in %s",
            *path, count, folder);
    else
        *path = pk_path_from(arena, folder, name);
    pk_listing_free(&listing);
    return *path ? err : pk_error_nomem();
}
