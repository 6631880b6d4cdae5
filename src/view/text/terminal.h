/* terminal.h - text for people, in which no name can steer the terminal or pass for a line. */
#ifndef PK_VIEW_TEXT_TERMINAL_H
#define PK_VIEW_TEXT_TERMINAL_H

#include "base/codes.h"
#include "base/text.h"
#include "io/sink.h"

struct pk_terminal {
    struct pk_sink *sink;
    size_t width; /* SIZE_MAX if lines may have any length */
    bool has_colour, has_unicode;
    pk_advice *advice;
};

/* Control characters, those that reorder text, and bytes that are not UTF-8 become \xNN. */
void pk_put_visibly(struct pk_sink *sink, struct pk_text text);

static inline void pk_put_path(struct pk_sink *sink, const char *before, const char *path,
                               const char *after)
{
    pk_put_string(sink, before);
    pk_put_visibly(sink, pk_text_of(path));
    pk_put_string(sink, after);
}

/* The columns that this takes. */
size_t pk_visible_width(struct pk_text text);

/* The same in at most so many columns, with an ellipsis in the middle if need be. */
void pk_put_fitted(const struct pk_terminal *terminal, struct pk_text text, size_t width);

/* The same with the ellipsis at the end, for which there must be room. */
void pk_put_start(const struct pk_terminal *terminal, struct pk_text text, size_t width);

/* A paragraph, broken at spaces. */
void pk_put_wrapped(const struct pk_terminal *terminal, struct pk_text text);

enum pk_style { PK_PLAIN = 0, PK_BOLD = 1, PK_FAINT = 2, PK_RED = 31, PK_YELLOW = 33 };

void pk_set_style(const struct pk_terminal *terminal, enum pk_style style);

struct pk_figure {
    char text[32];
};

struct pk_figure pk_with_commas(uint64_t number);
struct pk_figure pk_as_percent(uint64_t part, uint64_t whole);
struct pk_figure pk_as_bytes(uint64_t nbytes);
struct pk_figure pk_as_duration(uint64_t milliseconds);

#endif
