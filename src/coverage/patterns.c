#include "coverage/patterns.h"

#include <stdlib.h>

#define INVALID "'%s' is not a POSIX extended regular expression"

/* As in "a|", which a script makes from a list. POSIX refuses it, but glibc would match all. */
static bool has_empty_alternative(const char *source)
{
    bool is_empty = true; /* the current alternative, so far */
    bool follows_bar = false;
    for (const char *next = source; *next; next++) {
        if ((*next == '|' && is_empty) || (*next == ')' && follows_bar))
            return true;
        follows_bar = *next == '|';
        is_empty = follows_bar || *next == '(';
        const char *close = *next == '[' && next[1] ? strchr(next + 2, ']') : NULL;
        if (close)
            next = close;
        else if (*next == '\\' && next[1])
            next++;
    }
    return follows_bar;
}

struct pk_error *pk_patterns_init(struct pk_patterns *patterns, const char *const *sources,
                                  size_t count, bool is_strict, const struct pk_listener *listener)
{
    *patterns = (struct pk_patterns){.filters = calloc(count + 1, sizeof *patterns->filters)};
    for (size_t i = 0; patterns->filters && i < count; i++) {
        struct pk_filter *filter = &patterns->filters[patterns->count++];
        if (!has_empty_alternative(sources[i])) {
            struct pk_error *err = pk_filter_init(filter, sources[i], NULL);
            if (!err)
                continue;
            if (err->kind == PK_ERR_NOMEM)
                return err;
            pk_error_free(err);
        }
        if (is_strict)
            return pk_errorf(PK_ERR_USAGE, INVALID, sources[i]);
        pk_notef(listener, PK_NOTE_WARNING, INVALID ", so it matches nothing", sources[i]);
    }
    return patterns->filters ? NULL : pk_error_nomem();
}

void pk_patterns_free(struct pk_patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        pk_filter_free(&patterns->filters[i]);
    free(patterns->filters);
    *patterns = (struct pk_patterns){0};
}

bool pk_patterns_match(const struct pk_patterns *patterns, const char *text, bool *out_of_memory)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const struct pk_pattern *pattern = &patterns->filters[i].keep;
        if (pattern->source && pk_pattern_matches(pattern, text, out_of_memory))
            return true;
    }
    return false;
}
