#include "input/kinds.h"

#include "io/cursor.h"
#include "io/lines.h"

static bool drop_count(struct pk_text *text)
{
    struct pk_text digits;
    uint64_t count;
    return pk_text_split_last(*text, ':', text, &digits) && pk_parse_decimal(digits, &count);
}

/*
 * Whether the first line is NAME:TOTAL:HEAD, and whether it starts a header or a hash follows it.
 */
static void look_at_text(const struct pk_file *file, bool *is_like_sample, bool *is_like_instr)
{
    *is_like_sample = *is_like_instr = false;
    if (!pk_file_is_text(file))
        return;
    struct pk_lines lines = pk_lines_of(file);
    struct pk_text first = lines.line;
    pk_lines_advance(&lines);
    uint64_t hash;
    bool may_be_header = pk_text_starts(first, ':');
    bool ends_in_count = !pk_text_starts(first, ' ') && drop_count(&first);
    *is_like_sample = ends_in_count && drop_count(&first);
    *is_like_instr =
        (may_be_header && !*is_like_sample) || pk_parse_integer(pk_text_trim(lines.line), &hash);
    pk_error_free(lines.err);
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
    bool is_like_sample;
    bool is_like_instr;
    look_at_text(file, &is_like_sample, &is_like_instr);
    if (is_like_sample)
        return PK_SAMPLE_TEXT;
    bool is_gcc = !is_like_instr && file->size >= 4 &&
                  (pk_load32(file->data, false) == PK_GCC_MAGIC ||
                   pk_load32(file->data, true) == PK_GCC_MAGIC);
    return is_gcc ? PK_SAMPLE_GCC : PK_NOT_A_SAMPLE_PROFILE;
}

enum pk_profile_kind pk_kind_of(const struct pk_file *file)
{
    for (int big_endian = 0; file->size >= 8 && big_endian < 2; big_endian++) {
        uint64_t magic = pk_load64(file->data, big_endian);
        if (magic == PK_RAW_MAGIC_64 || magic == PK_RAW_MAGIC_32 || magic == PK_INDEXED_MAGIC)
            return PK_KIND_INSTR;
    }
    bool is_like_sample;
    bool is_like_instr;
    look_at_text(file, &is_like_sample, &is_like_instr);
    if (is_like_instr)
        return PK_KIND_INSTR;
    return pk_encoding_of_sample(file) ? PK_KIND_SAMPLE : PK_KIND_UNKNOWN;
}

const char *pk_kind_name(enum pk_profile_kind kind)
{
    return kind == PK_KIND_SAMPLE ? "a sample profile" : "an instrumentation profile";
}
