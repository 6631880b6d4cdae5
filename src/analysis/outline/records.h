/* records.h - which records of an instrumentation profile a view or a comparison takes. */
#ifndef PK_ANALYSIS_OUTLINE_RECORDS_H
#define PK_ANALYSIS_OUTLINE_RECORDS_H

#include "instr/profile.h"

/* An IR profile can hold records from before inlining and from after. A comparison takes one. */
static inline bool pk_is_compared(const struct pk_instr_profile *profile,
                                  const struct pk_record *record, bool context_sensitive)
{
    return !(profile->origin.flags & PK_FLAG_IR) ||
           !!(record->hash & PK_HASH_CONTEXT_SENSITIVE) == context_sensitive;
}

#endif
