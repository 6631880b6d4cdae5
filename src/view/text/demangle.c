#include "view/text/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdio.h>

#include "instr/static_names.h"

struct attempt {
    struct pk_demangler *demangler;
    jmp_buf too_long; /* libiberty has no other way to stop */
};

static void append(const char *text, size_t length, void *context)
{
    struct attempt *attempt = context;
    struct pk_demangler *demangler = attempt->demangler;
    if (length > PK_MAX_DEMANGLED_NBYTES - demangler->length)
        longjmp(attempt->too_long, 1);
    memcpy(demangler->text + demangler->length, text, length);
    demangler->length += length;
}

typedef int scheme(const char *symbol, int options, demangle_callbackref callback, void *context);

static bool try_scheme(struct pk_demangler *demangler, struct pk_text name, scheme *demangle,
                       int options)
{
    struct attempt attempt = {.demangler = demangler};
    if (setjmp(attempt.too_long))
        return false;
    size_t prefix_length = pk_file_prefix_length(name);
    demangler->length = 0;
    append(name.data, prefix_length, &attempt);
    return demangle(name.data + prefix_length, options, append, &attempt);
}

static struct pk_text demangle(struct pk_demangler *demangler, struct pk_text name, int options)
{
    /* Rust's older names are valid C++ names too, so Rust goes first. */
    if (!try_scheme(demangler, name, rust_demangle_callback, options) &&
        !try_scheme(demangler, name, cplus_demangle_v3_callback, options))
        return name;
    demangler->text[demangler->length] = '\0';
    return (struct pk_text){demangler->text, demangler->length};
}

struct pk_text pk_demangle(struct pk_demangler *demangler, const struct pk_name *name, uint64_t md5)
{
    if (name)
        return demangle(demangler, pk_name_text(name), DMGL_PARAMS | DMGL_ANSI);
    (void)snprintf(demangler->text, sizeof demangler->text, "%" PRIu64, md5);
    return pk_text_of(demangler->text);
}

/* Of "operator<<", "->" and the like. */
static size_t operator_length(struct pk_text rest)
{
    if (pk_take_prefix(&rest, "operator"))
        return strlen("operator") + strspn(rest.data, "<>=-");
    return pk_take_prefix(&rest, "->") ? strlen("->") : 0;
}

/* A bracket that follows no name, as in Rust's "<T as Trait>::f", holds no arguments. */
static size_t drop_template_arguments(char *text, size_t length)
{
    size_t nkept = 0;
    size_t depth = 0;
    for (size_t i = 0, step; i < length; i += step) {
        size_t operator_nbytes = operator_length((struct pk_text){text + i, length - i});
        step = PK_MAX(operator_nbytes, 1);
        bool follows_name =
            nkept && (isalnum((unsigned char)text[nkept - 1]) || strchr("_])", text[nkept - 1]));
        bool follows_colons = nkept > 2 && memcmp(text + nkept - 2, "::", 2) == 0 &&
                              strncmp(text + i, "<impl ", strlen("<impl ")) != 0;
        if (text[i] == '<' && (depth || follows_name || follows_colons)) {
            nkept -= !depth++ && follows_colons ? 2 : 0;
        } else if (depth) {
            depth -= text[i] == '>';
        } else {
            memmove(text + nkept, text + i, step);
            nkept += step;
        }
    }
    text[nkept] = '\0';
    return nkept;
}

struct pk_text pk_demangle_briefly(struct pk_demangler *demangler, const struct pk_name *name,
                                   uint64_t md5, bool keeps_template_arguments)
{
    if (!name)
        return pk_demangle(demangler, name, md5);
    struct pk_text text = pk_name_text(name);
    const char *slash = memrchr(text.data, '/', pk_file_prefix_length(text));
    text = demangle(demangler, pk_text_from(text, slash ? (size_t)(slash + 1 - text.data) : 0),
                    DMGL_ANSI);
    if (text.data == demangler->text && !keeps_template_arguments)
        text.length = drop_template_arguments(demangler->text, text.length);
    return text;
}
