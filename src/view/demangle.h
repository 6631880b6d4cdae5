/* demangle.h - names of C++ and Rust functions as their source spells them. */
#ifndef PK_VIEW_DEMANGLE_H
#define PK_VIEW_DEMANGLE_H

#include "base/names.h"

/* A short name can stand for an exponentially long one. */
enum { PK_MAX_DEMANGLED_NBYTES = 1 << 16 };

struct pk_demangler {
    size_t length;
    char text[PK_MAX_DEMANGLED_NBYTES];
};

/*
 * The name itself if it is not mangled, or would grow too long. A static function keeps its file.
 * The result lasts until the demangler is used again.
 */
struct pk_text pk_demangle(struct pk_demangler *demangler, const struct pk_name *name);

#endif
