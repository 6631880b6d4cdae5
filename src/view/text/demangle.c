#include "view/text/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdio.h>

#include "instr/static_names.h"

/* libiberty's own limit, 1024, is too low for real C++. Its stack grows with the length. */
enum { MAX_CXX_NBYTES = 4096, MAX_NCUTS = 256 };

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

/* Writes the file, the demangled symbol and the ending. */
static bool try_scheme(struct pk_demangler *demangler, struct pk_text file, const char *symbol,
                       const char *ending, scheme *demangle, int options)
{
    struct attempt attempt = {.demangler = demangler};
    if (setjmp(attempt.too_long))
        return false;
    demangler->length = 0;
    append(file.data, file.length, &attempt);
    if (!demangle(symbol, options, append, &attempt))
        return false;
    append(ending, strlen(ending), &attempt);
    return true;
}

static int demangle_cxx(const char *symbol, int options, demangle_callbackref callback,
                        void *context)
{
    return strlen(symbol) <= MAX_CXX_NBYTES &&
           cplus_demangle_v3_callback(symbol, options | DMGL_NO_RECURSE_LIMIT, callback, context);
}

/* encoding follows "_Z". Its first nbytes are tried as a whole name. */
static bool try_cut(struct pk_demangler *demangler, struct pk_text file, const char *encoding,
                    size_t nbytes, const char *ending)
{
    char symbol[MAX_CXX_NBYTES + sizeof "_ZE"];
    (void)snprintf(symbol, sizeof symbol, "_Z%.*s%s", (int)nbytes, encoding,
                   encoding[0] == 'N' ? "E" : "");
    return try_scheme(demangler, file, symbol, ending, demangle_cxx, DMGL_ANSI);
}

/*
 * Clang 18 began to put things in a function's template arguments that libiberty cannot read. This
 * gives the name up to the last list of arguments that it can reach.
 */
static bool try_start(struct pk_demangler *demangler, struct pk_text file, const char *symbol)
{
    if (strncmp(symbol, "_Z", 2) != 0)
        return false;
    const char *encoding = symbol + 1 + strspn(symbol + 1, "Z");
    const char *ending = encoding == symbol + 2 ? "<...>" : "<...>::..."; /* of a local entity */
    size_t best = 0;
    for (size_t i = 0, ncuts = 0; encoding[i] && i < MAX_CXX_NBYTES && ncuts < MAX_NCUTS; i++) {
        ncuts += encoding[i] == 'I';
        if (encoding[i] == 'I' && try_cut(demangler, file, encoding, i, ending))
            best = i;
    }
    return best && try_cut(demangler, file, encoding, best, ending);
}

static struct pk_text demangle(struct pk_demangler *demangler, struct pk_text name, int options)
{
    struct pk_text file = {name.data, pk_file_prefix_length(name)};
    const char *symbol = name.data + file.length;
    /* Rust's older names are valid C++ names too, so Rust goes first. */
    if (!try_scheme(demangler, file, symbol, "", rust_demangle_callback, options) &&
        !try_scheme(demangler, file, symbol, "", demangle_cxx, options) &&
        !try_scheme(demangler, file, symbol, "(...)", demangle_cxx, DMGL_ANSI) &&
        !try_start(demangler, file, symbol))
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

static bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* Of what is kept or dropped whole: a word, "operator<<", "->", or the mark of a cut. */
static size_t token_length(struct pk_text rest)
{
    size_t length = 0;
    while (length < rest.length && is_in_word(rest.data[length]))
        length++;
    if (length == strlen("operator") && pk_take_prefix(&rest, "operator"))
        return length + strspn(rest.data, "<>=-");
    if (pk_take_prefix(&rest, "<...>"))
        return strlen("<...>");
    return pk_take_prefix(&rest, "->") ? strlen("->") : PK_MAX(length, 1);
}

/* A bracket that follows no name, as in Rust's "<T as Trait>::f", holds no arguments. */
static size_t drop_template_arguments(char *text, size_t length)
{
    size_t nkept = 0;
    size_t depth = 0;
    for (size_t i = 0, step; i < length; i += step) {
        step = token_length((struct pk_text){text + i, length - i});
        bool follows_name = nkept && (is_in_word(text[nkept - 1]) || strchr("])", text[nkept - 1]));
        bool follows_colons = nkept > 2 && memcmp(text + nkept - 2, "::", 2) == 0 &&
                              strncmp(text + i, "<impl ", strlen("<impl ")) != 0;
        if (text[i] == '<' && step == 1 && (depth || follows_name || follows_colons)) {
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
