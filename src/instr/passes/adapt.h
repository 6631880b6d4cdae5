/* adapt.h - making a merged profile fit the format that it will be written in. */
#ifndef PK_INSTR_PASSES_ADAPT_H
#define PK_INSTR_PASSES_ADAPT_H

#include "instr/profile.h"

/*
 * Orders values, adds aliases, and drops, with a warning, what format cannot hold. A NULL format
 * means text. With may_rise, a later version is taken if pseudo counts need it. The records must be
 * in name order. False if memory runs out.
 */
PK_MUST_USE bool pk_instr_adapt(struct pk_instr_profile *profile,
                                const struct pk_indexed_format *format, bool may_rise,
                                unsigned nthreads, const struct pk_listener *listener);

#endif
