#include "collect/checks.h"

#include <errno.h>

#include "collect/spool.h"
#include "os/draft.h"
#include "profile/load.h"

static struct pk_error *check_magic(const char *output)
{
    struct pk_file file;
    struct pk_error *err = pk_file_open(&file, output);
    if (err)
        return err;
    if (file.size && !pk_is_indexed(&file))
        err =
            pk_errorf(PK_ERR_CONFLICT,
                      "%s: the output exists, and is not an indexed profile; name another", output);
    pk_file_close(&file);
    return err;
}

/* Writing in place instead would leave half a profile after a kill, and lose all that it had. */
static struct pk_error *check_replaceable(const char *output, const struct pk_status *status,
                                          const struct pk_status *folder)
{
    if (pk_is_mounted_file(output))
        return pk_errorf(PK_ERR_IO,
                         "%s: the output is a mounted file, which cannot be replaced safely; mount "
                         "its folder instead",
                         output);
    if (pk_is_anothers_to_replace(status, folder))
        return pk_errorf(PK_ERR_IO, "%s: in this folder, only its owner may replace the output",
                         output);
    int fd;
    int errnum = pk_open(output, PK_TO_UPDATE, &fd);
    pk_close(fd);
    return errnum ? pk_error_errno(output, errnum) : NULL;
}

struct pk_error *pk_check_output(const char *output, const char *folder)
{
    struct pk_status folder_status;
    int errnum = pk_status_of(folder, &folder_status);
    if (!errnum)
        errnum = pk_check_access(folder, PK_WRITABLE_DIRECTORY);
    if (errnum) {
        struct pk_error *cause = pk_error_errno(folder, errnum);
        struct pk_error *err = pk_errorf(
            PK_ERR_IO, "%s: its replacement cannot be made beside it: %s", output, cause->message);
        pk_error_free(cause);
        return err;
    }
    struct pk_status status;
    errnum = pk_status_of(output, &status);
    if (errnum)
        return errnum == ENOENT ? NULL : pk_error_errno(output, errnum);
    if (status.type != PK_REGULAR_FILE)
        return pk_errorf(PK_ERR_USAGE, "%s: the output must be a regular file", output);
    struct pk_error *err = check_magic(output);
    return err ? err : check_replaceable(output, &status, &folder_status);
}

/* Takes over the file, which may be empty. */
static struct pk_error *load(struct pk_profile *profile, struct pk_file file)
{
    struct pk_inputs inputs = {0};
    struct pk_load_options options = PK_DEFAULT_LOAD_OPTIONS;
    options.kind = PK_KIND_INSTR;
    options.as_stored = true;
    struct pk_error *err = pk_inputs_add_loaded(&inputs, file, (struct pk_ratio){1, 1});
    if (!err)
        err = pk_profile_load(profile, &inputs, &options);
    pk_inputs_free(&inputs);
    return err;
}

static struct pk_error *load_output(struct pk_profile *profile, const char *output, size_t *nbytes)
{
    struct pk_file file = {output, (const uint8_t *)"", .is_borrowed = true};
    struct pk_error *err =
        pk_check_access(output, PK_EXISTS) == ENOENT ? NULL : pk_file_open(&file, output);
    *nbytes = err ? 0 : file.size;
    return err ? err : load(profile, file);
}

static struct pk_error *check_room(const char *output, const char *folder, size_t nbytes)
{
    int errnum = pk_try_room(folder, nbytes + 1);
    return pk_is_no_room(errnum) || errnum == EFBIG ? pk_error_errno(output, errnum) : NULL;
}

struct pk_error *pk_rehearse_output(const char *output, const char *folder)
{
    struct pk_profile *profile = pk_profile_new(NULL);
    size_t nbytes;
    struct pk_error *err = load_output(profile, output, &nbytes);
    pk_profile_free(profile);
    return err ? err : check_room(output, folder, nbytes);
}

/* A merge may give a function another hash or, if two conflict, the shape with more counts. */
static bool is_within(const struct pk_record *record, const struct pk_record *namesakes,
                      size_t count)
{
    uint64_t largest_sum = 0;
    for (size_t n = 0; n < count; n++) {
        const struct pk_record *other = &namesakes[n];
        largest_sum = PK_MAX(largest_sum, pk_record_sum(other));
        if (other->hash != record->hash || other->ncounts != record->ncounts)
            continue;
        for (size_t i = 0; i < record->ncounts; i++)
            if (other->counts[i] < record->counts[i])
                return false;
        return true;
    }
    return largest_sum >= pk_record_sum(record);
}

/* They share a table of names. An indexed file keeps the records of a name together. */
static struct pk_error *check_includes(const struct pk_instr_profile *whole,
                                       const struct pk_instr_profile *part, bool *has_all)
{
    const struct pk_record *records = whole->records.items;
    struct pk_map firsts = {0}; /* by the address of the name */
    bool ok = true;
    for (size_t i = 0; ok && i < whole->records.count; i++)
        ok = pk_map_add(&firsts, (uintptr_t)records[i].name, &records[i]);
    *has_all = ok;
    for (size_t i = 0; *has_all && i < part->records.count; i++) {
        const struct pk_record *record = &part->records.items[i];
        const struct pk_record *first = pk_map_get(&firsts, (uintptr_t)record->name);
        size_t count = first ? pk_namesakes(first, records + whole->records.count) : 0;
        *has_all = is_within(record, first, count);
    }
    pk_map_free(&firsts);
    return ok ? NULL : pk_error_nomem();
}

struct pk_error *pk_output_has_all(const char *output, struct pk_text earlier, bool *has_all)
{
    struct pk_profile *now = pk_profile_new(NULL);
    struct pk_profile *before = pk_profile_new(now);
    size_t nbytes;
    struct pk_error *err = load_output(now, output, &nbytes);
    if (!err)
        err = load(before, (struct pk_file){output, (const uint8_t *)earlier.data, earlier.length,
                                            .is_borrowed = true});
    if (!err)
        err = check_includes(now->instr, before->instr, has_all);
    pk_profile_free(before);
    pk_profile_free(now);
    return err;
}
