#include "instr/format/read.h"

#include "instr/aliases.h"
#include "instr/format/indexed.h"
#include "instr/format/text.h"
#include "instr/wording.h"
#include "io/lines.h"
#include "memprof/format/read.h"

enum { MAGIC_NBYTES = 8 };

bool pk_instr_is_raw(const struct pk_file *file)
{
    return file->size >= MAGIC_NBYTES && pk_is_raw_magic(file->data);
}

/* Whether the file is, or is the beginning of, a magic number in either byte order. */
static bool begins_like(const struct pk_file *file, uint64_t magic)
{
    uint64_t swapped = __builtin_bswap64(magic);
    size_t nbytes = PK_MIN(file->size, MAGIC_NBYTES);
    return memcmp(file->data, &magic, nbytes) == 0 || memcmp(file->data, &swapped, nbytes) == 0;
}

static struct pk_error *read_raw(struct pk_raw_reader *reader, const struct pk_file *file,
                                 struct pk_instr_profile *profile)
{
    struct pk_error *err = pk_raw_scan(reader, file, profile);
    for (size_t i = 0; !err && i < reader->runs.count; i++)
        if (!pk_raw_expand(&reader->runs.items[i], profile))
            err = pk_error_nomem();
    return err;
}

static struct pk_error *read_by_content(struct pk_raw_reader *reader, const struct pk_file *file,
                                        struct pk_instr_profile *profile)
{
    if (!file->size)
        return pk_errorf(PK_ERR_TRUNCATED, "%s: " PK_SAY_EMPTY, file->path);
    if (pk_instr_is_raw(file))
        return read_raw(reader, file, profile);
    if (file->size >= MAGIC_NBYTES && pk_load_le64(file->data) == PK_INDEXED_MAGIC)
        return pk_indexed_read(file, &reader->decoder, profile);
    if (file->size < MAGIC_NBYTES &&
        (begins_like(file, PK_RAW_MAGIC_64) || begins_like(file, PK_RAW_MAGIC_32) ||
         begins_like(file, PK_INDEXED_MAGIC)))
        return pk_errorf(PK_ERR_TRUNCATED,
                         "%s: " PK_SAY_UNRECOGNIZED ": the file is truncated inside its magic "
                         "number (offset %zu)",
                         file->path, file->size);
    if (pk_is_heap_file(file))
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "%s: " PK_SAY_UNRECOGNIZED ": it is a MemProf profile, which has no "
                         "counters; only merge and show --memory read it (offset 0)",
                         file->path);
    if (pk_file_is_text(file))
        return pk_text_read(file, reader->decoder.namer, profile);
    return pk_errorf(PK_ERR_MALFORMED,
                     "%s: " PK_SAY_UNRECOGNIZED ": it does not begin as a raw, indexed or text "
                     "profile does (offset 0)",
                     file->path);
}

struct pk_error *pk_instr_read(struct pk_raw_reader *reader, const struct pk_file *file,
                               struct pk_instr_profile *profile)
{
    struct pk_error *err = read_by_content(reader, file, profile);
    if (err || profile->origin.encoding == PK_ENCODING_RAW)
        return err;
    bool may_have_twins = profile->origin.encoding == PK_ENCODING_TEXT
                              ? pk_text_has_twins(file)
                              : profile->origin.version < PK_INDEXED_HASH_V4;
    return pk_fold_aliases(profile, may_have_twins) ? NULL : pk_error_nomem();
}

struct pk_error *pk_instr_read_strictly(struct pk_raw_reader *reader, const struct pk_file *file,
                                        struct pk_instr_profile *profile)
{
    struct pk_error *err = pk_instr_read(reader, file, profile);
    return err || !pk_instr_is_raw(file) ? err : pk_raw_check_counts(reader, file);
}

struct pk_error *pk_instr_read_one(const struct pk_file *file, struct pk_namer *namer,
                                   struct pk_instr_profile *profile)
{
    struct pk_raw_reader reader;
    pk_raw_reader_init(&reader, namer, NULL);
    struct pk_error *err = pk_instr_read(&reader, file, profile);
    pk_raw_reader_free(&reader);
    return err;
}
