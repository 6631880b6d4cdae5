#include "object/fetch.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/loader.h"
#include "base/sink.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"
/* Linking it would load thirty libraries into every process: longer than most merges take. */
#define CLIENT_LIBRARY "libdebuginfod.so.1"

enum { MAX_ID_NBYTES = 64 }; /* libdebuginfod's limit */

/* False if memory runs out. */
static bool look_in(const char *directory, struct pk_text id, char **path)
{
    struct pk_sink name = PK_MEMORY_SINK;
    pk_putf(&name, "%s/.build-id/", directory);
    for (size_t i = 0; i < id.length; i++)
        pk_putf(&name, "%02x%s", (uint8_t)id.data[i], i ? "" : "/");
    pk_put(&name, ".debug", sizeof ".debug");
    bool ok = !name.errnum;
    if (ok && access((const char *)name.buffer, F_OK) == 0)
        ok = (*path = strdup((const char *)name.buffer)) != NULL;
    pk_sink_free(&name);
    return ok;
}

typedef int finder(void *client, const unsigned char *id, int id_nbytes, char **path);

struct client_library {
    void *(*begin)(void);
    void (*end)(void *client);
    finder *find_debuginfo, *find_executable;
};

static bool find_functions(void *library, struct client_library *client)
{
    return pk_load_function(library, "debuginfod_begin", (void *)&client->begin) &&
           pk_load_function(library, "debuginfod_end", (void *)&client->end) &&
           pk_load_function(library, "debuginfod_find_debuginfo",
                            (void *)&client->find_debuginfo) &&
           pk_load_function(library, "debuginfod_find_executable",
                            (void *)&client->find_executable);
}

static struct pk_error *ask_servers(struct pk_text id, bool needs_dwarf, char **path)
{
    void *loaded;
    struct client_library library;
    struct pk_error *err = pk_load_library(CLIENT_LIBRARY, &loaded);
    if (err || !find_functions(loaded, &library))
        return pk_error_not_loaded("--debuginfod", CLIENT_LIBRARY, err);
    void *client = library.begin();
    if (!client)
        return pk_error_nomem();
    const unsigned char *bytes = (const unsigned char *)id.data;
    int fd = library.find_debuginfo(client, bytes, (int)id.length, path);
    if (fd == -ENOENT && !needs_dwarf)
        fd = library.find_executable(client, bytes, (int)id.length, path);
    library.end(client);
    if (fd >= 0) {
        close(fd);
        return NULL;
    }
    *path = NULL;
    if (fd == -ENOSYS)
        return pk_errorf(PK_ERR_IO, "DEBUGINFOD_URLS names no server");
    if (fd == -ENOENT)
        return pk_errorf(PK_ERR_IO, "no server in DEBUGINFOD_URLS has it");
    return pk_error_errno("the servers in DEBUGINFOD_URLS failed", -fd);
}

struct pk_error *pk_fetch_binary(const struct pk_fetch_places *places, struct pk_text build_id,
                                 bool needs_dwarf, char **path)
{
    static const char *const fallback[] = {SYSTEM_DIRECTORY};
    const char *const *directories = places->ndirectories ? places->directories : fallback;
    size_t ndirectories = PK_MAX(places->ndirectories, 1);
    *path = NULL;
    if (build_id.length > MAX_ID_NBYTES)
        return pk_errorf(PK_ERR_UNSUPPORTED, "it is longer than the limit of %d bytes",
                         MAX_ID_NBYTES);
    for (size_t i = 0; i < ndirectories && !*path; i++)
        if (!look_in(directories[i], build_id, path))
            return pk_error_nomem();
    if (*path)
        return NULL;
    if (places->asks_servers)
        return ask_servers(build_id, needs_dwarf, path);
    return pk_errorf(PK_ERR_IO, "it is not under %s/.build-id%s", directories[0],
                     ndirectories > 1 ? ", nor in the other directories" : "");
}
