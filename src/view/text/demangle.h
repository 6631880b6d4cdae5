/* demangle.h - names of C++ and Rust functions as their source spells them. */
#ifndef PK_VIEW_TEXT_DEMANGLE_H
#define PK_VIEW_TEXT_DEMANGLE_H

#include "base/names.h"

/* A short name can stand for an exponentially long one. */
enum { PK_MAX_DEMANGLED_NBYTES = 1 << 16 };

struct pk_demangler {
    size_t length;
    char text[PK_MAX_DEMANGLED_NBYTES + 1];
};

/*
 * The name itself if it is not mangled; the MD5 in decimal if it is NULL. Dots stand for an end
 * that cannot be read or would grow too long. A static function keeps its file. The result has a
 * NUL after it, and lasts until the demangler is used again.
 */
struct pk_text pk_demangle(struct pk_demangler *demangler, const struct pk_name *name,
                           uint64_t md5);

/* The same without the return type, the parameters or the file's folder. */
struct pk_text pk_demangle_briefly(struct pk_demangler *demangler, const struct pk_name *name,
                                   uint64_t md5);

/* Shortens the demangler's last result. */
struct pk_text pk_without_template_arguments(struct pk_demangler *demangler, struct pk_text text);

#endif
