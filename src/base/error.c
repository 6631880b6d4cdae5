#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct pk_error out_of_memory = {PK_ERR_NOMEM, "out of memory"};

struct pk_error *pk_error_nomem(void)
{
    return (struct pk_error *)&out_of_memory;
}

struct pk_error *pk_verrorf(enum pk_error_kind kind, const char *format, va_list args)
{
    struct pk_error *err = malloc(sizeof *err);
    char *message;
    if (!err || vasprintf(&message, format, args) < 0) {
        free(err);
        return pk_error_nomem();
    }
    *err = (struct pk_error){kind, message};
    return err;
}

struct pk_error *pk_errorf(enum pk_error_kind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    struct pk_error *err = pk_verrorf(kind, format, args);
    va_end(args);
    return err;
}

struct pk_error *pk_error_errno(const char *path, int errnum)
{
    char buffer[128];
    struct pk_error *err = pk_errorf(errnum == ENOMEM ? PK_ERR_NOMEM : PK_ERR_IO, "%s: %s", path,
                                     strerror_r(errnum, buffer, sizeof buffer));
    return pk_error_passing(err, errnum != EACCES && errnum != EPERM && errnum != EISDIR);
}

struct pk_error *pk_verror_at(enum pk_error_kind kind, struct pk_place place, const char *wording,
                              const char *cause_format, va_list args)
{
    struct pk_error *cause = pk_verrorf(kind, cause_format, args);
    struct pk_error *err = pk_errorf(
        kind, "%s: %s: %s (%s %" PRIu64 "%s%.*s)", place.path, wording, cause->message, place.unit,
        place.position, place.function.length ? ", function " : "",
        (int)PK_MIN(place.function.length, 1000), place.function.length ? place.function.data : "");
    pk_error_free(cause);
    return pk_error_placed(err, place.unit, place.position);
}

struct pk_error *pk_error_placed(struct pk_error *err, const char *unit, uint64_t position)
{
    if (err != &out_of_memory) {
        err->unit = unit;
        err->position = position;
    }
    return err;
}

struct pk_error *pk_error_passing(struct pk_error *err, bool may_pass)
{
    if (err != &out_of_memory)
        err->may_pass = may_pass;
    return err;
}

void pk_error_free(struct pk_error *err)
{
    if (!err || err == &out_of_memory)
        return;
    free((char *)err->message);
    free(err);
}

void pk_notef(const struct pk_listener *listener, enum pk_note_kind kind, const char *format, ...)
{
    if (!listener || !listener->note)
        return;
    va_list args;
    va_start(args, format);
    struct pk_error *text = pk_verrorf(PK_ERR_USAGE, format, args);
    va_end(args);
    listener->note(listener->context, kind, text->message);
    pk_error_free(text);
}
