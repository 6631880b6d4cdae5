/* heading.h - what a profile is, what its numbers mean, and how much of the program ran. */
#ifndef PK_VIEW_HOT_HEADING_H
#define PK_VIEW_HOT_HEADING_H

#include "analysis/outline/outline.h"
#include "view/json/document.h"
#include "view/text/terminal.h"

/* "counts", "weight" or "bytes". */
const char *pk_unit_of(const struct pk_outline *outline);

/* A count in that unit, for people. */
struct pk_figure pk_as_amount(const struct pk_outline *outline, uint64_t count);

/* Returns whether the profile has any counts; if not, the heading has said so. */
bool pk_put_heading(const struct pk_terminal *terminal, const struct pk_outline *outline,
                    const char *title);

/* Writes "profile": the same sentences, and their figures. */
void pk_json_heading(struct pk_json *json, const char *key, const struct pk_outline *outline,
                     const char *title);

#endif
