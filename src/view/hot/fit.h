/* fit.h - how well a profile fits a binary, and what carrying made of it. docs/json.md has the
 * JSON. */
#ifndef PK_VIEW_HOT_FIT_H
#define PK_VIEW_HOT_FIT_H

#include "analysis/stale/fit.h"
#include "view/text/json.h"
#include "view/text/terminal.h"

/* To one decimal, and 100 only if nothing is lost. A gate uses this too, to agree with what is
 * printed. */
double pk_fit_percent(const struct pk_fit *fit);

/* "gone", "renamed" and so on. */
const char *pk_cause_word(enum pk_stale_cause cause);

#define PK_SAY_WHY_SUFFIXES_DIFFER                                                                 \
    "The name of a static function holds the path of its source file, as the compiler was given "  \
    "it. Spell the paths alike and give the same flags in every build, or carry a sample profile " \
    "to the new one."

struct pk_fit_report {
    const struct pk_fit *fit;
    const struct pk_outline *outline;
    const char *profile;
    const char *const *binaries;
    size_t nbinaries;
    size_t max_nrows;
    bool is_carried;
};

/* False if memory runs out. */
PK_MUST_USE bool pk_put_fit(const struct pk_terminal *terminal, const struct pk_fit_report *report);

/* Writes an object. */
void pk_json_fit(struct pk_json *json, const char *key, const struct pk_fit_report *report);

#endif
