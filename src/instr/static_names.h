/* static_names.h - a static function is named "FILE;NAME" in a profile, or before LLVM 18,
 * "FILE:NAME". */
#ifndef PK_INSTR_STATIC_NAMES_H
#define PK_INSTR_STATIC_NAMES_H

#include "base/text.h"

/* The length of FILE with its separator, or 0 if the name has none. */
size_t pk_file_prefix_length(struct pk_text name);

/*
 * With -funique-internal-linkage-names, NAME ends in this mark and a number that stands for FILE.
 */
#define PK_UNIQUE_MARK ".__uniq."

enum { PK_MAX_UNIQUE_NDIGITS = 39 };

/* Writes that number at the end of digits, and returns it. */
struct pk_text pk_unique_number(struct pk_text file, char digits[PK_MAX_UNIQUE_NDIGITS]);

#endif
