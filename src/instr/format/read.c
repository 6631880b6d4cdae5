#include "instr/format/read.h"

#include "instr/aliases.h"
#include "instr/format/indexed.h"
#include "instr/format/text.h"
#include "io/lines.h"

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
    if (pk_is_raw(file))
        return read_raw(reader, file, profile);
    if (pk_is_indexed(file))
        return pk_indexed_read(file, &reader->decoder, profile);
    if (pk_ends_inside_magic(file))
        return pk_errorf(PK_ERR_TRUNCATED,
                         "%s: " PK_SAY_UNRECOGNIZED ": the file is truncated inside its magic "
                         "number (offset %zu)",
                         file->path, file->size);
    if (pk_is_heap(file))
        return pk_error_of(PK_ERR_UNSUPPORTED, PK_CODE_HEAP_HAS_NO_COUNTERS,
                           "%s: " PK_SAY_UNRECOGNIZED ": it is a MemProf profile, which has no "
                           "counters (offset 0)",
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

struct pk_error *pk_read_with_heap(struct pk_raw_reader *reader,
                                   const struct pk_heap_reader *heap_reader,
                                   const struct pk_file *file, struct pk_instr_profile *profile,
                                   struct pk_heap_profile *heap)
{
    if (pk_is_raw_heap(file))
        return pk_read_raw_heap(heap_reader, file, heap);
    if (pk_is_heap(file))
        return pk_read_yaml_heap(heap_reader, file, heap);
    struct pk_error *err = pk_instr_read(reader, file, profile);
    if (err || !(profile->origin.flags & PK_FLAG_MEMPROF))
        return err;
    return pk_read_heap_section(heap_reader, file, profile->heap_offset, heap);
}
