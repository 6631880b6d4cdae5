#include "cli/response_files.h"

#include "io/lines.h"

enum { MAX_DEPTH = 32 };

/* Copies the next word to *out without its quotes and backslashes, and ends it with a NUL. */
static void take_word(struct pk_text *rest, char **out)
{
    char quote = 0;
    size_t i = 0;
    for (; i < rest->length && (quote || !pk_is_blank(rest->data[i])); i++) {
        char c = rest->data[i];
        if (c == '\\' && i + 1 < rest->length)
            *(*out)++ = rest->data[++i];
        else if (quote ? c == quote : c == '"' || c == '\'')
            quote = (char)(quote ? 0 : c);
        else
            *(*out)++ = c;
    }
    *(*out)++ = '\0';
    *rest = pk_text_trim(pk_text_from(*rest, i));
}

static struct pk_error *expand(const char *word, struct pk_command_line *line, unsigned depth)
{
    const char *path = word + 1;
    if (word[0] != '@' || pk_check_access(path, PK_EXISTS) != 0)
        return PK_VEC_PUSH(&line->words, word) ? NULL : pk_error_nomem();
    if (depth == MAX_DEPTH)
        return pk_errorf(PK_ERR_USAGE,
                         "recursive expansion of: '%s': response files may nest %d deep", path,
                         MAX_DEPTH);
    if (!PK_VEC_PUSH(&line->response_files, path))
        return pk_error_nomem();
    struct pk_file file;
    struct pk_error *err = pk_file_open(&file, path);
    if (err)
        return err;
    struct pk_text rest;
    err = pk_file_text(&file, &rest);
    char *out = pk_arena_alloc(&line->arena, rest.length + 1);
    for (rest = pk_text_trim(rest); out && rest.length && !err;) {
        const char *inner = out;
        take_word(&rest, &out);
        if (inner[0])
            err = expand(inner, line, depth + 1);
    }
    pk_file_close(&file);
    return out || err ? err : pk_error_nomem();
}

struct pk_error *pk_expand_word(const char *word, struct pk_command_line *line)
{
    return expand(word, line, 0);
}

void pk_command_line_free(struct pk_command_line *line)
{
    free((void *)line->words.items);
    free((void *)line->response_files.items);
    pk_arena_free(&line->arena);
}
