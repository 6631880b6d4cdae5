#include "input/renames.h"

#include "io/lines.h"

struct pk_error *pk_renames_read(struct pk_renames *renames, const char *path,
                                 struct pk_namer *namer)
{
    struct pk_file file;
    struct pk_error *err = pk_file_open(&file, path);
    if (err)
        return err;
    struct pk_lines lines = pk_lines_of(&file);
    for (; lines.line.length; pk_lines_advance(&lines)) {
        struct pk_text rest = pk_text_trim(lines.line);
        struct pk_text old_text = pk_text_cut(&rest, ' ');
        struct pk_text new_text = pk_text_trim(rest);
        if (!new_text.length || memchr(new_text.data, ' ', new_text.length)) {
            lines.err = pk_errorf(PK_ERR_MALFORMED,
                                  "%s:%zu: unexpected line in remapping file: expected 'old_symbol "
                                  "new_symbol', with a space between, but found '%.*s'",
                                  path, lines.number, PK_TEXT_EXCERPT(lines.line));
            break;
        }
        const struct pk_name *old_name = pk_intern(namer, old_text);
        const struct pk_name *new_name = pk_intern(namer, new_text);
        pk_lines_allocated(&lines,
                           old_name && new_name &&
                               pk_map_add(&renames->new_by_old, (uintptr_t)old_name, new_name));
    }
    pk_file_close(&file);
    return lines.err;
}

void pk_renames_free(struct pk_renames *renames)
{
    pk_map_free(&renames->new_by_old);
}
