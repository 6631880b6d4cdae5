/*
 * meaning.h - the flags that say what counts mean.
 *
 * A profile has one set of flags, and a compiler places counts by them. So counts that differ in
 * any of these can be neither added nor compared.
 */
#ifndef PK_INSTR_MEANING_H
#define PK_INSTR_MEANING_H

#include "instr/versions.h"

/*
 * clang gives an else branch no counter: it subtracts the count of the then branch from that of the
 * whole if. Rounding those two could make them equal.
 */
#define PK_WHY_NO_FRACTIONS                                                                       \
    "front-end counts take only whole weights, since rounding could turn a branch that ran into " \
    "one that did not"

struct pk_unlikeness {
    const char *ours, *theirs; /* adjectives; NULL if the two are alike */
    const char *wording;       /* for the start of a diagnostic */
    bool ours_has_flag;
};

struct pk_unlikeness pk_compare_meanings(unsigned ours, unsigned theirs);

/* The flags of several profiles together. A zeroed struct has none. */
struct pk_flag_sum {
    uint16_t with_records, without_records;
    bool has_records;
};

static inline void pk_flag_sum_add(struct pk_flag_sum *sum, uint16_t flags, bool has_records)
{
    sum->has_records |= has_records;
    *(has_records ? &sum->with_records : &sum->without_records) |= flags;
}

/* Flags that say what counts mean come only from profiles that have records, if any has. */
uint16_t pk_flags_of_sum(struct pk_flag_sum sum);

#endif
