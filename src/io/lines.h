/*
 * lines.h - the one reader of text files as people save them.
 *
 * It drops a byte-order mark, line ends of any kind, trailing blanks, empty lines and comments
 * (lines whose first visible character is '#'). As with a cursor, the first failure sticks.
 */
#ifndef PK_IO_LINES_H
#define PK_IO_LINES_H

#include "base/error.h"
#include "base/text.h"
#include "io/file.h"

struct pk_lines {
    const char *path;
    struct pk_text rest;
    struct pk_text line;    /* the current line; empty at the end, and after a failure */
    struct pk_text skipped; /* the comments and empty lines just before it */
    size_t number;          /* of that line, from 1 */
    char terminator;
    struct pk_text function; /* named in errors, if not empty */
    struct pk_error *err;    /* the reader's creator returns or frees it */
};

/* The text of a file, less any byte-order mark. Refuses UTF-16. */
struct pk_error *pk_file_text(const struct pk_file *file, struct pk_text *text);

/*
 * Whether a file begins as text does. True for UTF-16 too, so that its reader can name the cause.
 */
bool pk_file_is_text(const struct pk_file *file);

/* For writers: whether the text would come back whole from such a place. */
bool pk_fits_in_line(struct pk_text text);
bool pk_can_start_line(struct pk_text text);
bool pk_can_start_file(struct pk_text text);

/* Stands at the first line. */
struct pk_lines pk_lines_of(const struct pk_file *file);
void pk_lines_advance(struct pk_lines *lines);

void pk_lines_fail(struct pk_lines *lines, enum pk_error_kind kind, const char *wording,
                   const char *cause_format, ...) PK_PRINTF(4, 5);

/* Fails for want of memory if ok is false. Returns whether reading may go on. */
static inline bool pk_lines_allocated(struct pk_lines *lines, bool ok)
{
    if (!ok && !lines->err) {
        lines->err = pk_error_nomem();
        lines->line.length = 0;
    }
    return ok && !lines->err;
}

#endif
