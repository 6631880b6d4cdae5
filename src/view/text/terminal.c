#include "view/text/terminal.h"

#include <stdio.h>
#include <utf8proc.h>

enum { ESCAPE_WIDTH = 4 };

struct glyph {
    size_t length, width;
    bool is_escaped;
};

static struct glyph first_glyph(struct pk_text text)
{
    int32_t code;
    size_t length = pk_first_character(text, &code);
    if (!length)
        return (struct glyph){1, ESCAPE_WIDTH, true};
    utf8proc_category_t category = utf8proc_category(code);
    if (category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
        category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP)
        return (struct glyph){length, length * ESCAPE_WIDTH, true};
    return (struct glyph){length, (size_t)utf8proc_charwidth(code)};
}

void pk_put_visibly(struct pk_sink *sink, struct pk_text text)
{
    while (text.length) {
        size_t plain = 0;
        while (plain < text.length && text.data[plain] >= ' ' && text.data[plain] <= '~')
            plain++;
        struct glyph glyph = plain ? (struct glyph){plain} : first_glyph(text);
        for (size_t i = 0; glyph.is_escaped && i < glyph.length; i++)
            pk_putf(sink, "\\x%02x", (uint8_t)text.data[i]);
        if (!glyph.is_escaped)
            pk_put(sink, text.data, glyph.length);
        text = pk_text_from(text, glyph.length);
    }
}

/* Takes the longest start that fits in *width, and lowers that by what it takes. */
static struct pk_text take_columns(struct pk_text *text, size_t *width)
{
    const char *start = text->data;
    for (struct glyph glyph; text->length && (glyph = first_glyph(*text)).width <= *width;) {
        *width -= glyph.width;
        *text = pk_text_from(*text, glyph.length);
    }
    return (struct pk_text){start, (size_t)(text->data - start)};
}

size_t pk_visible_width(struct pk_text text)
{
    size_t left = SIZE_MAX;
    take_columns(&text, &left);
    return SIZE_MAX - left;
}

static const char *ellipsis_of(const struct pk_terminal *terminal)
{
    return terminal->has_unicode ? "\u2026" : "..";
}

void pk_put_fitted(const struct pk_terminal *terminal, struct pk_text text, size_t width)
{
    size_t rest = pk_visible_width(text);
    if (rest > width) {
        const char *ellipsis = ellipsis_of(terminal);
        size_t room = width - PK_MIN(width, pk_visible_width(pk_text_of(ellipsis)));
        size_t unused = room / 3; /* the end of a name says more */
        struct pk_text start = take_columns(&text, &unused);
        pk_put_visibly(terminal->sink, start);
        pk_put_string(terminal->sink, room ? ellipsis : "");
        for (struct glyph glyph; rest > room; rest -= glyph.width) {
            glyph = first_glyph(text);
            text = pk_text_from(text, glyph.length);
        }
    }
    pk_put_visibly(terminal->sink, text);
}

void pk_put_start(const struct pk_terminal *terminal, struct pk_text text, size_t width)
{
    const char *ellipsis = pk_visible_width(text) > width ? ellipsis_of(terminal) : "";
    width -= PK_MIN(width, pk_visible_width(pk_text_of(ellipsis)));
    pk_put_visibly(terminal->sink, take_columns(&text, &width));
    pk_put_string(terminal->sink, ellipsis);
}

void pk_put_wrapped(const struct pk_terminal *terminal, struct pk_text text)
{
    while (text.length) {
        size_t width = terminal->width;
        struct pk_text line = take_columns(&text, &width);
        const char *space = memrchr(line.data, ' ', line.length);
        if (text.length && !pk_take_char(&text, ' ') && space) {
            text = (struct pk_text){space + 1, (size_t)(text.data + text.length - space - 1)};
            line.length = (size_t)(space - line.data);
        }
        pk_put_visibly(terminal->sink, line);
        pk_put_byte(terminal->sink, '\n');
    }
}

void pk_set_style(const struct pk_terminal *terminal, enum pk_style style)
{
    if (terminal->has_colour)
        pk_putf(terminal->sink, "\033[%dm", (int)style);
}

struct pk_figure pk_with_commas(uint64_t number)
{
    struct pk_figure digits;
    struct pk_figure figure = {0};
    int count = snprintf(digits.text, sizeof digits.text, "%" PRIu64, number);
    for (int i = 0, length = 0; i < count; i++) {
        if (i && (count - i) % 3 == 0)
            figure.text[length++] = ',';
        figure.text[length++] = digits.text[i];
    }
    return figure;
}

struct pk_figure pk_as_percent(uint64_t part, uint64_t whole)
{
    struct pk_figure figure;
    /* A half rounds up, as on the page. printf() alone would round it to an even digit. */
    uint64_t hundredths = whole ? (uint64_t)((double)part * 10000 / (double)whole + 0.5) : 0;
    (void)snprintf(figure.text, sizeof figure.text, "%" PRIu64 ".%02" PRIu64 "%%", hundredths / 100,
                   hundredths % 100);
    return figure;
}

struct pk_figure pk_as_bytes(uint64_t nbytes)
{
    struct pk_figure figure;
    int power = nbytes ? (63 - __builtin_clzll(nbytes)) / 10 : 0;
    (void)snprintf(figure.text, sizeof figure.text, "%.*f %s", power > 0,
                   (double)nbytes / (double)(UINT64_C(1) << 10 * power),
                   (const char *[]){"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}[power]);
    return figure;
}

struct pk_figure pk_as_duration(uint64_t milliseconds)
{
    struct pk_figure figure;
    bool is_long = milliseconds >= 1000;
    (void)snprintf(figure.text, sizeof figure.text, "%.*f %s", is_long,
                   (double)milliseconds / (is_long ? 1000 : 1), is_long ? "s" : "ms");
    return figure;
}
