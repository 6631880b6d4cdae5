/* resolve.h - from the totals of a merge to one record for each name and hash. */
#ifndef PK_INSTR_MERGE_RESOLVE_H
#define PK_INSTR_MERGE_RESOLVE_H

#include "instr/merge/ledger.h"
#include "instr/merge/totals.h"

/*
 * Appends the records of the given names to the profile, sorted by name and hash. They borrow from
 * the totals. The merge's target decides which MC/DC bitmaps stay, if the inputs have both orders
 * of bits. Its listener is told of overflows and conflicts.
 */
struct pk_error *pk_resolve(pk_name_list *names, struct pk_ledger *ledger,
                            struct pk_instr_profile *profile);

#endif
