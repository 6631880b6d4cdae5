/* names.h - the names of functions and of places in them, and finding those that people name. */
#ifndef PK_VIEW_HOT_NAMES_H
#define PK_VIEW_HOT_NAMES_H

#include "analysis/outline/sources.h"
#include "view/text/demangle.h"
#include "view/text/terminal.h"

/* As pk_demangle(), but without the long number that makes a static function's name unique. */
struct pk_text pk_label_of(struct pk_demangler *demangler,
                           const struct pk_outline_function *function);

struct pk_site_text {
    char text[128];
};

/* A location in the function: "parse.c:42", "line +2.1" or "probe 7". */
struct pk_site_text pk_site_text(enum pk_site_kind kind, const struct pk_outline_function *function,
                                 uint64_t site);

/* Text that a name holds, or a regular expression: "operator[]" and "f(int)" are meant as text. */
struct pk_name_pattern {
    const char *text; /* borrowed; NULL for none */
    bool is_regex;
    regex_t regex;
};

void pk_name_pattern_init(struct pk_name_pattern *pattern, const char *text);
void pk_name_pattern_free(struct pk_name_pattern *pattern);

/* Tries the mangled and the demangled name. */
bool pk_name_matches(const struct pk_name_pattern *pattern,
                     const struct pk_outline_function *function);

/* The hottest function with just that name in any form, or else the hottest match. */
struct pk_error *pk_choose_function(const struct pk_outline *outline, const char *name,
                                    const struct pk_listener *listener,
                                    struct pk_outline_function **chosen);

#endif
