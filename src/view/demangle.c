#include "view/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "instr/static_names.h"

struct attempt {
    struct pk_demangler *demangler;
    jmp_buf too_long; /* libiberty has no other way to stop */
};

static void append(const char *text, size_t length, void *context)
{
    struct attempt *attempt = context;
    struct pk_demangler *demangler = attempt->demangler;
    if (length > sizeof demangler->text - demangler->length)
        longjmp(attempt->too_long, 1);
    memcpy(demangler->text + demangler->length, text, length);
    demangler->length += length;
}

typedef int scheme(const char *symbol, int options, demangle_callbackref callback, void *context);

static bool try_scheme(struct pk_demangler *demangler, const struct pk_name *name, scheme *demangle)
{
    struct attempt attempt = {.demangler = demangler};
    if (setjmp(attempt.too_long))
        return false;
    size_t prefix_length = pk_file_prefix_length(pk_name_text(name));
    demangler->length = 0;
    append(name->text, prefix_length, &attempt);
    return demangle(name->text + prefix_length, DMGL_PARAMS | DMGL_ANSI, append, &attempt);
}

struct pk_text pk_demangle(struct pk_demangler *demangler, const struct pk_name *name)
{
    /* Rust's older names are valid C++ names too, so Rust goes first. */
    if (try_scheme(demangler, name, rust_demangle_callback) ||
        try_scheme(demangler, name, cplus_demangle_v3_callback))
        return (struct pk_text){demangler->text, demangler->length};
    return pk_name_text(name);
}
