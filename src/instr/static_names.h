/*
 * static_names.h - the names of static functions, which must differ from file to file.
 *
 * In a profile such a function is "FILE;NAME", or before LLVM 18 "FILE:NAME".
 */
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

struct pk_unique_name {
    struct pk_text symbol; /* what comes before the mark */
    struct pk_text number; /* empty if there is no mark */
};

/* A suffix after the number, such as ".llvm.1", stays with neither part. */
struct pk_unique_name pk_split_unique_name(struct pk_text name);

/*
 * With that option, clang also mangles a static C function as if it were C++: "int f(int)" becomes
 * "_ZL1fi.__uniq.1". This gives "f" for such a name, and the symbol for any other.
 */
struct pk_text pk_c_identifier(struct pk_unique_name name);

/* Whether FILE is in C or Objective-C, where a static function is otherwise not mangled. */
bool pk_is_c_file(struct pk_text file);

#endif
