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
        const struct pk_rename_rule rule = {.old_name = pk_intern(namer, old_text),
                                            .new_name = pk_intern(namer, new_text),
                                            .line = lines.number};
        pk_lines_allocated(&lines,
                           rule.old_name && rule.new_name && PK_VEC_PUSH(&renames->rules, rule));
    }
    for (size_t i = 0; !lines.err && i < renames->rules.count; i++) {
        const struct pk_rename_rule *rule = &renames->rules.items[i];
        pk_lines_allocated(&lines,
                           pk_map_add(&renames->by_old_name, (uintptr_t)rule->old_name, rule));
    }
    pk_file_close(&file);
    return lines.err;
}

void pk_renames_free(struct pk_renames *renames)
{
    free(renames->rules.items);
    pk_map_free(&renames->by_old_name);
}

void pk_warn_of_idle_renames(const struct pk_renames *renames, const char *path,
                             const struct pk_listener *listener)
{
    enum { MAX_NWARNINGS = 5 };
    size_t count = 0;
    for (size_t i = 0; i < renames->rules.count; i++) {
        const struct pk_rename_rule *rule = &renames->rules.items[i];
        bool holds = pk_map_get(&renames->by_old_name, (uintptr_t)rule->old_name) == rule;
        if (holds && !rule->has_matched && count++ < MAX_NWARNINGS)
            pk_notef(listener, PK_NOTE_WARNING,
                     "%s:%zu: the rule matches nothing: no input has the name %s", path, rule->line,
                     rule->old_name->text);
    }
    if (count > MAX_NWARNINGS)
        pk_notef(listener, PK_NOTE_WARNING, "%s: %zu of its %zu rules match nothing", path, count,
                 renames->rules.count);
}
