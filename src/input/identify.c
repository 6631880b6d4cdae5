#include "input/identify.h"

#include "io/cursor.h"
#include "io/lines.h"

bool pk_is_raw_magic(const uint8_t *bytes)
{
    uint64_t magic = pk_load_le64(bytes);
    uint64_t swapped = __builtin_bswap64(magic);
    return magic == PK_RAW_MAGIC_64 || magic == PK_RAW_MAGIC_32 || swapped == PK_RAW_MAGIC_64 ||
           swapped == PK_RAW_MAGIC_32;
}

bool pk_is_raw(const struct pk_file *file)
{
    return file->size >= PK_MAGIC_NBYTES && pk_is_raw_magic(file->data);
}

bool pk_is_indexed_magic(const uint8_t *bytes)
{
    return pk_load_le64(bytes) == PK_INDEXED_MAGIC;
}

bool pk_is_indexed(const struct pk_file *file)
{
    return file->size >= PK_MAGIC_NBYTES && pk_is_indexed_magic(file->data);
}

bool pk_is_raw_heap(const struct pk_file *file)
{
    return file->size >= PK_MAGIC_NBYTES && pk_load_le64(file->data) == PK_RAW_HEAP_MAGIC;
}

static bool is_yaml_heap(const struct pk_file *file)
{
    if (!pk_file_is_text(file))
        return false;
    struct pk_lines lines = pk_lines_of(file);
    pk_error_free(lines.err);
    return pk_take_prefix(&lines.line, "---") ||
           pk_take_prefix(&lines.line, "HeapProfileRecords:") ||
           pk_take_prefix(&lines.line, "DataAccessProfiles:");
}

bool pk_is_heap(const struct pk_file *file)
{
    return pk_is_raw_heap(file) || is_yaml_heap(file);
}

bool pk_ends_inside_magic(const struct pk_file *file)
{
    static const uint64_t magics[] = {PK_RAW_MAGIC_64, PK_RAW_MAGIC_32, PK_INDEXED_MAGIC};
    for (size_t i = 0; file->size < PK_MAGIC_NBYTES && i < PK_COUNT_OF(magics); i++) {
        uint64_t swapped = __builtin_bswap64(magics[i]);
        if (memcmp(file->data, &magics[i], file->size) == 0 ||
            memcmp(file->data, &swapped, file->size) == 0)
            return true;
    }
    return false;
}

/* Takes ":NUMBER" off the end of text. */
static bool drop_count(struct pk_text *text)
{
    struct pk_text digits;
    uint64_t count;
    return pk_text_split_last(*text, ':', text, &digits) && pk_parse_decimal(digits, &count);
}

struct resemblance {
    bool to_sample, to_instr;
};

/*
 * Text has no magic number. Samples start with NAME:TOTAL:HEAD. Counters start with a header such
 * as ":ir", or with a name that has a hash on the next line. A file can look like both.
 */
static struct resemblance look_at_text(const struct pk_file *file)
{
    if (!pk_file_is_text(file))
        return (struct resemblance){0};
    struct pk_lines lines = pk_lines_of(file);
    struct pk_text first = lines.line;
    pk_lines_advance(&lines);
    pk_error_free(lines.err);
    uint64_t hash;
    bool has_hash = pk_parse_integer(pk_text_trim(lines.line), &hash);
    bool may_be_header = pk_text_starts(first, ':');
    bool ends_in_count = !pk_text_starts(first, ' ') && drop_count(&first);
    bool has_two_counts = ends_in_count && drop_count(&first);
    return (struct resemblance){.to_sample = has_two_counts,
                                .to_instr = has_hash || (may_be_header && !has_two_counts)};
}

enum pk_sample_encoding pk_encoding_of_sample(const struct pk_file *file)
{
    struct pk_cursor c = pk_cursor_of(file, "", "");
    uint64_t magic = pk_cursor_uleb(&c, "");
    pk_error_free(c.err);
    if (magic == PK_SAMPLE_BINARY_MAGIC)
        return PK_SAMPLE_BINARY;
    if (magic == PK_SAMPLE_EXTENSIBLE_MAGIC)
        return PK_SAMPLE_EXTENSIBLE;
    struct resemblance text = look_at_text(file);
    if (text.to_sample)
        return PK_SAMPLE_TEXT;
    bool is_gcc = !text.to_instr && file->size >= 4 &&
                  (pk_load32(file->data, false) == PK_GCC_MAGIC ||
                   pk_load32(file->data, true) == PK_GCC_MAGIC);
    return is_gcc ? PK_SAMPLE_GCC : PK_NOT_A_SAMPLE_PROFILE;
}

enum pk_kind pk_kind_of(const struct pk_file *file)
{
    if (pk_is_raw(file) || pk_is_indexed(file))
        return PK_KIND_INSTR;
    if (pk_is_heap(file))
        return PK_KIND_HEAP;
    if (look_at_text(file).to_instr)
        return PK_KIND_INSTR;
    return pk_encoding_of_sample(file) ? PK_KIND_SAMPLE : PK_KIND_UNKNOWN;
}

const char *pk_kind_name(enum pk_kind kind)
{
    if (kind == PK_KIND_HEAP)
        return "a MemProf profile";
    return kind == PK_KIND_SAMPLE ? "a sample profile" : "an instrumentation profile";
}

bool pk_starts_perf_data(const void *bytes, size_t nbytes)
{
    return nbytes >= PK_PERF_MAGIC_NBYTES &&
           (memcmp(bytes, "PERFILE2", PK_PERF_MAGIC_NBYTES) == 0 ||
            memcmp(bytes, "2ELIFREP", PK_PERF_MAGIC_NBYTES) == 0);
}

struct pk_error *pk_explain_recording(const struct pk_file *file, struct pk_error *fault)
{
    if (!fault || !pk_starts_perf_data(file->data, file->size))
        return fault;
    struct pk_error *explained =
        pk_error_from(fault, "%s; it is a recording by perf, of which profkit gen makes a profile",
                      fault->message);
    pk_error_free(fault);
    return explained;
}
