/*
 * missing_lines.c - samples in code that has only line tables.
 *
 * A compiler looks lines up by their distance from the function's first. Line tables do not say
 * which that is, least of all for inlined functions, so such code can have no profile.
 */
#include "gen/attribute/attribute.h"

static bool lacks_lines(const struct pk_scopes *scopes, uint32_t instruction)
{
    const struct pk_code_range *range = pk_range_of(scopes->binary, instruction);
    const struct pk_scope *scope = scopes->sources[instruction].scope;
    return (range && range->lacks_lines) || (scope && scope->lacks_first_line);
}

static const char *remedy(const struct pk_unit *unit)
{
    if (!unit)
        return "compile with -g, not -g1";
    if (strstr(unit->producer, "rustc"))
        return "compile with -Cdebuginfo=1, or debug = 1 in Cargo's profile";
    return "compile with -fdebug-info-for-profiling, or with -g";
}

struct pk_error *pk_check_lines(const struct pk_unsymbolized *unsymbolized)
{
    const struct pk_scopes *scopes = unsymbolized->scopes;
    const struct pk_binary *binary = scopes->binary;
    if (binary->probes_object || (!binary->lineless_unit && !scopes->lacks_first_lines))
        return NULL;
    double all = 0;
    double lost = 0;
    for (size_t r = 0; r < unsymbolized->ranges.count; r++) {
        const struct pk_edge *range = &unsymbolized->ranges.items[r];
        for (uint32_t i = range->from; i <= range->to; i++) {
            all += pk_range_of(binary, i) ? (double)range->count : 0;
            lost += lacks_lines(scopes, i) ? (double)range->count : 0;
        }
    }
#define SAY_LINELESS                                                                               \
    "%s: %.1f%% of the samples are in code that has only line tables, which do not say where its " \
    "functions start, so no compiler could use them; %s"
    double percent = all > 0 ? 100 * lost / all : 100;
    if (percent > 50 && (all > 0 || binary->lineless_unit))
        return pk_errorf(PK_ERR_UNSUPPORTED, SAY_LINELESS, binary->options.path, percent,
                         remedy(binary->lineless_unit));
    if (lost > 0)
        pk_notef(binary->listener, PK_NOTE_WARNING, SAY_LINELESS, binary->options.path, percent,
                 remedy(binary->lineless_unit));
    return NULL;
}
