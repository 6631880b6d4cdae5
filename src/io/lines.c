#include "io/lines.h"

#include "io/unpack.h"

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

/* Byte 1 marks a symbol that the compiler must not decorate. Paths in names need not be UTF-8. */
static bool is_binary(uint8_t byte)
{
    return byte < ' ' && byte != 1 && !pk_is_blank((char)byte);
}

bool pk_file_is_text(const struct pk_file *file)
{
    enum { SAMPLE_NBYTES = 64 };
    for (size_t i = 0; i < PK_MIN(file->size, SAMPLE_NBYTES); i++)
        if (is_binary(file->data[i]))
            return is_utf16(file);
    return true;
}

bool pk_fits_in_line(struct pk_text text)
{
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] == '\n' || is_binary((uint8_t)text.data[i]))
            return false;
    return true;
}

bool pk_can_start_line(struct pk_text text)
{
    struct pk_text visible = pk_text_trim(text);
    return visible.length && visible.data[0] != '#' && pk_fits_in_line(text);
}

bool pk_can_start_file(struct pk_text text)
{
    /* Byte-order marks, YAML, and what magic numbers have that a line could. */
    static const char *const marks[] = {"\xef\xbb\xbf", "\xfe", "\xff", "---", "\x81"};
    for (size_t i = 0; i < PK_COUNT_OF(marks); i++)
        if (pk_take_prefix(&text, marks[i]))
            return false;
    return !pk_is_packed((const uint8_t *)text.data, text.length);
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
    lines->skipped = (struct pk_text){lines->rest.data, 0};
    while (lines->rest.length && !lines->err) {
        struct pk_text line = pk_text_cut(&lines->rest, lines->terminator);
        struct pk_text visible = pk_text_trim(line);
        lines->number++;
        if (visible.length && visible.data[0] != '#') {
            line.length = (size_t)(visible.data - line.data) + visible.length;
            lines->line = line;
            lines->skipped.length = (size_t)(line.data - lines->skipped.data);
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
