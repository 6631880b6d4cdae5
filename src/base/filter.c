#include "base/filter.h"

#include <errno.h>
#include <string.h>

static const char *llvm_wording(int regex_error)
{
    switch (regex_error) {
    case REG_EPAREN:
        return "parentheses not balanced";
    case REG_EBRACK:
    case REG_BADPAT:
        return "brackets ([ ]) not balanced";
    case REG_EBRACE:
        return "braces not balanced";
    case REG_BADRPT:
        return "repetition-operator operand invalid";
    case REG_BADBR:
    case REG_ESIZE:
        return "invalid repetition count(s)";
    case REG_EESCAPE:
        return "trailing backslash (\\)";
    case REG_ERANGE:
        return "invalid character range";
    case REG_ECTYPE:
        return "invalid character class";
    case REG_ESUBREG:
        return "invalid backreference number";
    default:
        return "invalid regular expression";
    }
}

static struct pk_error *compile(struct pk_pattern *pattern, const char *source)
{
    if (!source || !source[0])
        return NULL;
    pattern->is_literal = source[0] == '?'; /* a name as MSVC mangles it */
    int failure =
        pattern->is_literal ? 0 : regcomp(&pattern->regex, source, REG_EXTENDED | REG_NOSUB);
    if (failure == REG_ESPACE)
        return pk_error_nomem();
    if (failure)
        return pk_errorf(PK_ERR_USAGE,
                         "%s: the function filter '%s' is not a POSIX extended "
                         "regular expression",
                         llvm_wording(failure), source);
    pattern->source = source;
    return NULL;
}

struct pk_error *pk_filter_init(struct pk_filter *filter, const char *keep, const char *drop)
{
    *filter = (struct pk_filter){0};
    struct pk_error *err = compile(&filter->keep, keep);
    if (!err)
        err = compile(&filter->drop, drop);
    if (err)
        pk_filter_free(filter);
    return err;
}

static void free_pattern(struct pk_pattern *pattern)
{
    if (pattern->source && !pattern->is_literal)
        regfree(&pattern->regex);
    pattern->source = NULL;
}

void pk_filter_free(struct pk_filter *filter)
{
    free_pattern(&filter->keep);
    free_pattern(&filter->drop);
}

bool pk_pattern_matches(const struct pk_pattern *pattern, const char *name, bool *out_of_memory)
{
    if (pattern->is_literal)
        return strstr(name, pattern->source) != NULL;
    errno = 0; /* glibc reports every failure as no match */
    int result = regexec(&pattern->regex, name, 0, NULL, 0);
    *out_of_memory |= result == REG_ESPACE || (result && errno == ENOMEM);
    return result == 0;
}

bool pk_filter_keeps(const struct pk_filter *filter, const char *name, bool *out_of_memory)
{
    return !(filter->drop.source && pk_pattern_matches(&filter->drop, name, out_of_memory)) &&
           (!filter->keep.source || pk_pattern_matches(&filter->keep, name, out_of_memory));
}

void pk_filter_report(const struct pk_listener *listener, size_t nremoved, size_t ntotal)
{
    pk_notef(listener, PK_NOTE_REMARK, "%zu of %zu functions in the original profile are filtered.",
             nremoved, ntotal);
}
