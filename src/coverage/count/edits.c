#include "coverage/count/edits.h"

bool pk_cov_is_newer_than_build(const struct pk_coverage *coverage, const struct pk_cov_file *file)
{
    struct pk_status status;
    return coverage->options.built.tv_sec && pk_status_of(file->local_path, &status) == 0 &&
           pk_is_later(status.modified, coverage->options.built);
}

/* Code starts and ends within its line, and does not start amid blanks. */
static bool fits(const struct pk_cov_segment *segment, bool ends_code, struct pk_text line)
{
    size_t column = pk_column_at(segment->start);
    bool starts_code = segment->is_entry && segment->has_count;
    if (column == UINT32_MAX || !(starts_code || ends_code))
        return true;
    if (column > line.length + 2) /* rustc may end a region after the line's break */
        return false;
    return !starts_code || column < 2 || column > line.length ||
           !pk_is_blank(line.data[column - 1]) || !pk_is_blank(line.data[column - 2]);
}

uint32_t pk_cov_find_edit(const struct pk_coverage *coverage, const struct pk_cov_listing *listing,
                          struct pk_text text)
{
    if (!pk_cov_is_newer_than_build(coverage, listing->file))
        return 0;
    struct pk_text line = {"", 0};
    uint32_t number = 0;
    for (size_t i = 0; i < listing->segments.count; i++) {
        const struct pk_cov_segment *segment = &listing->segments.items[i];
        uint32_t wanted = pk_line_at(segment->start);
        for (; number < wanted && (text.length || line.length); number++)
            line = pk_text_cut(&text, '\n');
        if (wanted && !fits(segment, i && segment[-1].has_count && !segment[-1].is_gap, line))
            return wanted;
    }
    return 0;
}
