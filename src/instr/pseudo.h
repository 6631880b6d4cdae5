/*
 * pseudo.h - which compilers know a pseudo count, and in what form.
 *
 * A pseudo count says that a function is hot or warm, and nothing of its branches. A compiler that
 * does not know the form takes it for a count of about 2^64, so no such file is ever written.
 */
#ifndef PK_INSTR_PSEUDO_H
#define PK_INSTR_PSEUDO_H

#include "instr/profile.h"

enum pk_pseudo_form {
    PK_NO_PSEUDO_COUNTS,     /* for front-end profiles, and before LLVM 12 */
    PK_HOT_IN_EVERY_COUNTER, /* LLVM 12 to 15, which have no "warm"; later ones read it too */
    PK_IN_FIRST_COUNTER,
};

/* The form that every compiler which reads such a file knows. */
enum pk_pseudo_form pk_pseudo_form_of(unsigned flags, unsigned indexed_version);

/* The lowest indexed version that holds the profile's pseudo counts as they are; 0 for any. */
unsigned pk_version_for_pseudo_counts(const struct pk_instr_profile *profile);

/* False, with the record unchanged, if the form cannot say that. */
bool pk_set_pseudo_count(struct pk_record *record, enum pk_pseudo_form form, bool is_hot);

/* Drops, with a warning, each function whose pseudo count cannot take the form. */
void pk_convert_pseudo_counts(struct pk_instr_profile *profile, enum pk_pseudo_form form,
                              const struct pk_listener *listener);

#endif
