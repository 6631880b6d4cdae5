#include "object/fetch.h"

#include <errno.h>
#include <stdlib.h>

#include "io/sink.h"
#include "os/descriptors.h"
#include "os/libraries.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"
/* Linking it would load thirty libraries into every process: longer than most merges take. */
#define CLIENT_LIBRARY "libdebuginfod.so.1"

enum { MAX_ID_NBYTES = 64 }; /* libdebuginfod's limit */

static void put_hex(struct pk_sink *sink, struct pk_text id, const char *after_first_byte)
{
    for (size_t i = 0; i < id.length; i++)
        pk_putf(sink, "%02x%s", (uint8_t)id.data[i], i ? "" : after_first_byte);
}

/* False if memory runs out. */
static bool look_in(const char *directory, struct pk_text id, char **path)
{
    struct pk_sink name = PK_MEMORY_SINK;
    pk_putf(&name, "%s/.build-id/", directory);
    put_hex(&name, id, "/");
    pk_put(&name, ".debug", sizeof ".debug");
    bool ok = !name.errnum;
    if (ok && pk_check_access((const char *)name.buffer, PK_EXISTS) == 0)
        ok = (*path = strdup((const char *)name.buffer)) != NULL;
    pk_sink_free(&name);
    return ok;
}

typedef int finder(void *client, const unsigned char *id, int id_nbytes, char **path);

struct client_library {
    void *(*begin)(void);
    void (*end)(void *client);
    void (*set_verbose_fd)(void *client, int fd);
    finder *find_debuginfo, *find_executable;
};

static struct pk_error *load_client(struct client_library *client)
{
    const struct pk_import imports[] = {
        {"debuginfod_begin", (void *)&client->begin},
        {"debuginfod_end", (void *)&client->end},
        {"debuginfod_set_verbose_fd", (void *)&client->set_verbose_fd},
        {"debuginfod_find_debuginfo", (void *)&client->find_debuginfo},
        {"debuginfod_find_executable", (void *)&client->find_executable},
    };
    const char *cause = pk_load_library(CLIENT_LIBRARY, imports, PK_COUNT_OF(imports));
    return cause ? pk_errorf(PK_ERR_UNSUPPORTED, "asking debuginfod needs " CLIENT_LIBRARY ": %s",
                             cause)
                 : NULL;
}

/*
 * The client answers ENOENT for any HTTP error, a 503 too, and goes on giving that answer from its
 * cache for ten minutes. Only its log tells what the servers said, and where that cache is.
 */
struct query {
    const struct client_library *library;
    struct pk_text id;
    const char *kind; /* as in the URL, and in the cache */
    finder *find;
    char log[16 << 10];
    size_t log_nbytes;
};

/* Returns a descriptor, or a negative errno. */
static int ask_once(struct query *query, char **path)
{
    query->log_nbytes = 0;
    int log;
    int errnum = pk_open_in_memory(&log);
    if (errnum)
        return -errnum;
    int result = -ENOMEM;
    void *client = query->library->begin();
    if (client) {
        query->library->set_verbose_fd(client, log);
        result =
            query->find(client, (const unsigned char *)query->id.data, (int)query->id.length, path);
        query->library->end(client);
    }
    pk_read_fully(log, &(uint64_t){0}, query->log, sizeof query->log, &query->log_nbytes);
    pk_close(log);
    return result;
}

static struct pk_text log_after(const struct query *query, const char *mark)
{
    return pk_text_after((struct pk_text){query->log, query->log_nbytes}, mark);
}

/* The cache marks a miss with an empty file. */
static void forget_miss(const struct query *query)
{
    struct pk_text rest = log_after(query, "checking cache dir ");
    struct pk_text cache = pk_text_cut(&rest, '\n');
    struct pk_sink name = PK_MEMORY_SINK;
    pk_put(&name, cache.data, cache.length);
    pk_put_byte(&name, '/');
    put_hex(&name, query->id, "");
    pk_putf(&name, "/%s%c", query->kind, '\0');
    struct pk_status status;
    const char *path = (const char *)name.buffer;
    if (cache.length && !name.errnum && pk_status_of(path, &status) == 0 && !status.nbytes)
        pk_remove_file(path);
    pk_sink_free(&name);
}

/* What curl said of the first request that failed with anything but 404. Empty if none did. */
static struct pk_text server_fault(const struct query *query)
{
    for (struct pk_text rest = log_after(query, "\nserver response "); rest.length;
         rest = pk_text_after(rest, "server response ")) {
        pk_text_cut(&rest, '\n');
        struct pk_text line = pk_text_cut(&rest, '\n');
        if (!pk_take_prefix(&line, "url "))
            continue;
        pk_text_cut(&line, ' ');
        struct pk_text status = pk_text_after(line, "returned error: ");
        bool is_miss = pk_take_prefix(&status, "404") || pk_take_prefix(&line, "Couldn't open") ||
                       pk_take_prefix(&line, "Could not open"); /* of a file:// URL */
        if (!is_miss)
            return line;
    }
    return pk_text_of("");
}

/* Leaves *path NULL, with no error, if every server says that it lacks the file. */
static struct pk_error *ask(struct query *query, char **path)
{
    int fd = ask_once(query, path);
    if (fd == -ENOENT && !log_after(query, "\nserver response ").length) { /* from the cache */
        forget_miss(query);
        fd = ask_once(query, path);
    }
    if (fd >= 0) {
        pk_close(fd);
        return NULL;
    }
    *path = NULL;
    if (fd == -ENOSYS)
        return pk_errorf(PK_ERR_IO, "DEBUGINFOD_URLS names no server");
    if (fd != -ENOENT)
        return pk_error_errno("the servers in DEBUGINFOD_URLS failed", -fd);
    struct pk_text fault = server_fault(query);
    if (!fault.length)
        return NULL;
    forget_miss(query);
    return pk_error_passing(
        pk_errorf(PK_ERR_IO, "a server in DEBUGINFOD_URLS failed: %.*s", PK_TEXT_EXCERPT(fault)),
        true);
}

static struct pk_error *ask_servers(struct pk_text id, bool needs_dwarf, char **path)
{
    struct client_library library;
    struct pk_error *err = load_client(&library);
    if (err)
        return err;
    struct query query = {
        .library = &library, .id = id, .kind = "debuginfo", .find = library.find_debuginfo};
    err = ask(&query, path);
    if (!err && !*path && !needs_dwarf) {
        query.kind = "executable";
        query.find = library.find_executable;
        err = ask(&query, path);
    }
    return err || *path ? err : pk_errorf(PK_ERR_IO, "no server in DEBUGINFOD_URLS has it");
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
