/*
 * error.h - errors as values, and notes for things that are not errors.
 *
 * A function that can fail returns an error, or NULL for success; the caller frees it. One that can
 * only run out of memory returns false or NULL instead.
 */
#ifndef PK_BASE_ERROR_H
#define PK_BASE_ERROR_H

#include <stdarg.h>

#include "base/codes.h"
#include "base/text.h"
#include "profkit.h" /* for the kinds of error, and pk_error_free() */

struct pk_error {
    enum pk_error_kind kind; /* for programs, which never parse the message */
    const char *message;     /* for people: the file, LLVM's wording, the cause, the place */
    const char *unit;        /* "offset" or "line"; NULL if only the message has the place */
    uint64_t position;
    bool may_pass; /* the cause is the state of the system, so the input may well be sound */
    enum pk_message_code code;
};

/* Whether a merge must stop, whatever it does with bad inputs. Going on would lose counts. */
static inline bool pk_error_is_fatal(const struct pk_error *err)
{
    return err->may_pass || err->kind == PK_ERR_NOMEM || err->kind == PK_ERR_USAGE;
}

/* None of these returns NULL: out of memory, they return a constant PK_ERR_NOMEM error. */
struct pk_error *pk_errorf(enum pk_error_kind kind, const char *format, ...) PK_PRINTF(2, 3);
struct pk_error *pk_verrorf(enum pk_error_kind kind, const char *format, va_list args)
    PK_PRINTF(2, 0);
struct pk_error *pk_error_of(enum pk_error_kind kind, enum pk_message_code code, const char *format,
                             ...) PK_PRINTF(3, 4);
/* Rewords cause, which the caller still frees. The place is not kept. */
struct pk_error *pk_error_from(const struct pk_error *cause, const char *format, ...)
    PK_PRINTF(2, 3);
struct pk_error *pk_error_errno(const char *path, int errnum);
__attribute__((returns_nonnull)) struct pk_error *pk_error_nomem(void);

/* Where in an input a fault lies. */
struct pk_place {
    const char *path;
    const char *unit; /* "offset" or "line" */
    uint64_t position;
    struct pk_text function; /* empty if unknown */
};

/* Formats "PATH: WORDING: CAUSE (UNIT POSITION, function FUNCTION)". */
struct pk_error *pk_verror_at(enum pk_error_kind kind, struct pk_place place, const char *wording,
                              const char *cause_format, va_list args) PK_PRINTF(4, 0);

/* For a message that words its place in another way. Returns err. */
struct pk_error *pk_error_placed(struct pk_error *err, const char *unit, uint64_t position);

/* Sets may_pass, and returns err. */
struct pk_error *pk_error_passing(struct pk_error *err, bool may_pass);

/* Sets the code, and returns err. */
struct pk_error *pk_error_coded(struct pk_error *err, enum pk_message_code code);

/* The message without the "INPUT: " that starts an error about an input. */
const char *pk_error_text(const struct pk_error *err, const char *input);

enum pk_note_level {
    PK_NOTE_WARNING,
    PK_NOTE_REMARK, /* LLVM prints these with no "warning:" before them */
};

/* It lives only as long as the call that is given it. */
struct pk_note {
    enum pk_note_level level;
    enum pk_message_code code;
    const char *input;   /* the path of what it is about, or NULL */
    const char *message; /* all that people are shown */
    const char *text;    /* the end of the message: all but the input */
};

/* Receives what a long job has to say. Either callback may be NULL; calls never overlap. */
struct pk_listener {
    void (*note)(void *context, const struct pk_note *note);
    void (*progress)(void *context, size_t done, size_t total); /* total is 0 if unknown */
    void *context;
};

/* Each of these takes a NULL listener too. The first has no code and no input. */
void pk_notef(const struct pk_listener *listener, enum pk_note_level level, const char *format, ...)
    PK_PRINTF(3, 4);

/* input may be NULL. If it is not, the message starts with it. */
void pk_note_about(const struct pk_listener *listener, enum pk_note_level level,
                   enum pk_message_code code, const char *input, const char *format, ...)
    PK_PRINTF(5, 6);

/* Warns of an error that the job goes on after. input may be NULL. */
void pk_note_error(const struct pk_listener *listener, const char *input,
                   const struct pk_error *err);

void pk_note_pass_on(const struct pk_listener *listener, const struct pk_note *note);

#endif
