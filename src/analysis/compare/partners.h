/* partners.h - finding, for a record of one instrumentation profile, its like in another. */
#ifndef PK_ANALYSIS_COMPARE_PARTNERS_H
#define PK_ANALYSIS_COMPARE_PARTNERS_H

#include "analysis/outline/records.h"

/* The two profiles need not share a name table. A zeroed struct is empty. */
struct pk_partners {
    struct pk_map by_name; /* the first record of each */
    struct pk_map others;  /* by name and hash */
    bool is_front_end;
};

/* Free it even if this fails. */
PK_MUST_USE bool pk_partners_init(struct pk_partners *partners,
                                  const struct pk_instr_profile *profile, unsigned nthreads);
void pk_partners_free(struct pk_partners *partners);

static inline bool pk_has_namesake(const struct pk_partners *partners,
                                   const struct pk_record *record)
{
    return pk_map_get(&partners->by_name, record->name->md5) != NULL;
}

/*
 * The record with the same name, hash and numbers of counters and sites, or NULL. A front-end hash
 * is the same as its form in another version of clang; see aliases.h.
 */
const struct pk_record *pk_partner_of(const struct pk_partners *partners,
                                      const struct pk_record *record);

#endif
