#include "coverage/binaries.h"

/* Leaves *path NULL if the binary is not found, and need not be. */
static struct pk_error *find_binary(const struct pk_cov_fetch *fetch, struct pk_text id,
                                    char **path)
{
    struct pk_error *miss = pk_fetch_binary(&fetch->places, id, false, path);
    if (!miss || miss->kind == PK_ERR_NOMEM)
        return miss;
    struct pk_error *err = pk_error_from(miss, "%s: Missing binary ID: %s: %s", fetch->profile_path,
                                         pk_build_id_text(id).digits, miss->message);
    bool is_unsure = miss->may_pass; /* as when a server is down */
    pk_error_free(miss);
    if (fetch->requires_all)
        return err;
    if (is_unsure)
        pk_note_error(fetch->listener, NULL, err);
    pk_error_free(err);
    return NULL;
}

struct pk_error *pk_cov_fetch_binaries(struct pk_cov_catalog *catalog,
                                       const struct pk_instr_profile *profile,
                                       const struct pk_cov_fetch *fetch)
{
    PK_VEC(struct pk_cov_binary) found = {0};
    const pk_name_list *ids = &profile->extras.binary_ids;
    struct pk_error *err = PK_VEC_RESERVE(&found, ids->count) ? NULL : pk_error_nomem();
    for (size_t i = 0; i < ids->count && !err; i++) {
        struct pk_text id = pk_name_text(ids->items[i]);
        char *path = NULL;
        if (!pk_map_get(&catalog->build_ids, pk_hash_bytes(id.data, id.length)))
            err = find_binary(fetch, id, &path);
        if (path)
            found.items[found.count++] = (struct pk_cov_binary){path, fetch->machine};
    }
    if (!err && found.count)
        err = pk_cov_catalog_add(catalog, found.items, found.count);
    for (size_t i = 0; i < found.count; i++)
        free((void *)found.items[i].path);
    free(found.items);
    return err;
}

struct pk_error *pk_cov_require_mappings(const struct pk_cov_catalog *catalog,
                                         const struct pk_cov_binary *binaries, size_t count)
{
    if (catalog->nobjects)
        return NULL;
    if (!count)
        return pk_errorf(PK_ERR_USAGE, "no coverage data found: no binary was given, and none was "
                                       "found by the profile's build ids");
    return pk_errorf(PK_ERR_USAGE,
                     "%s: no coverage data found%s; build with -fprofile-instr-generate "
                     "-fcoverage-mapping, or with -C instrument-coverage",
                     binaries->path, count > 1 ? ", nor in the other binaries" : "");
}
