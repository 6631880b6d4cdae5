/*
 * claims.h - which function each counter of a raw part belongs to.
 *
 * A linker keeps one of several weak definitions, but the record of each. They all point at the
 * counters of the winner, though a loser with other code may claim more than those, or even run
 * past the section. So only the winner counts. A loser with its hash is left out, and any other is
 * a function that never ran.
 *
 * The counters of a loser may stay too, as zeros that nobody claims. Unclaimed counters that did
 * run belong to functions whose records are only in the binary.
 */
#ifndef PK_INSTR_RAW_CLAIMS_H
#define PK_INSTR_RAW_CLAIMS_H

#include "instr/raw/layout.h"

/* Releases differ in the size of a record, and in what its pointers count from. */
#define PK_PERHAPS_MIXED \
    "; unless it is damaged, its binary mixes objects or a runtime from different LLVM releases"

/*
 * Each function must start inside its sections. Moves the losers and lists the unclaimed items, or
 * gives the cursor an error. records_at is the offset of the first record, for its message.
 */
void pk_raw_settle_claims(struct pk_raw_layout *layout, struct pk_cursor *c, size_t records_at);

#endif
