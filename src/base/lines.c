#include "base/lines.h"

static bool starts_with(const struct pk_file *file, const char *prefix)
{
    return file->size >= strlen(prefix) && memcmp(file->data, prefix, strlen(prefix)) == 0;
}

static bool is_utf16(const struct pk_file *file)
{
    return starts_with(file, "\xff\xfe") || starts_with(file, "\xfe\xff");
}

struct pk_error *pk_file_text(const struct pk_file *file, struct pk_text *text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    *text = (struct pk_text){(const char *)file->data, file->size};
    if (starts_with(file, byte_order_mark))
        *text = pk_text_from(*text, strlen(byte_order_mark));
    if (is_utf16(file))
        return pk_errorf(PK_ERR_UNSUPPORTED, "%s: the text is in UTF-16; save it as UTF-8 (line 1)",
                         file->path);
    return NULL;
}

bool pk_file_is_text(const struct pk_file *file)
{
    enum { SAMPLE_NBYTES = 64, NEVER_IN_UTF8 = 0xf8 };
    for (size_t i = 0; i < PK_MIN(file->size, SAMPLE_NBYTES); i++) {
        uint8_t byte = file->data[i];
        /* Byte 1 marks a symbol that the compiler must not decorate. */
        if (byte >= NEVER_IN_UTF8 || (byte < ' ' && byte != 1 && !pk_is_blank((char)byte)))
            return is_utf16(file);
    }
    return true;
}

struct pk_lines pk_lines_of(const struct pk_file *file)
{
    struct pk_lines lines = {.path = file->path};
    lines.err = pk_file_text(file, &lines.rest);
    lines.terminator = memchr(lines.rest.data, '\n', lines.rest.length) ? '\n' : '\r';
    pk_lines_advance(&lines);
    return lines;
}

void pk_lines_advance(struct pk_lines *lines)
{
    while (lines->rest.length && !lines->err) {
        struct pk_text line = pk_text_cut(&lines->rest, lines->terminator);
        struct pk_text visible = pk_text_trim(line);
        lines->number++;
        if (visible.length && visible.data[0] != '#') {
            line.length = (size_t)(visible.data - line.data) + visible.length;
            lines->line = line;
            return;
        }
    }
    lines->line = (struct pk_text){"", 0};
}

void pk_lines_fail(struct pk_lines *lines, enum pk_error_kind kind, const char *wording,
                   const char *cause_format, ...)
{
    if (lines->err)
        return;
    struct pk_place place = {lines->path, "line", lines->number, lines->function};
    va_list args;
    va_start(args, cause_format);
    lines->err = pk_verror_at(kind, place, wording, cause_format, args);
    va_end(args);
    lines->line.length = 0;
}
