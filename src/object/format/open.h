/* open.h - telling the format of a binary, and reading its headers. */
#ifndef PK_OBJECT_FORMAT_OPEN_H
#define PK_OBJECT_FORMAT_OPEN_H

#include "object/object.h"

#define PK_SAY_NOT_AN_OBJECT "The file was not recognized as a valid object file"

enum { PK_OBJECT_MAGIC_NBYTES = 4 };

/* The format of a file that starts so, or NULL. It looks at PK_OBJECT_MAGIC_NBYTES at most. */
const struct pk_object_format *pk_object_format_of(const void *start, size_t nbytes);

/*
 * Opens a binary whose symbols can be read; members.h opens those of every format. It must be
 * closed even if this fails. Path is borrowed.
 */
struct pk_error *pk_object_open(struct pk_object *object, const char *path);

/* The same for correlation, which needs no symbols, and so reads Mach-O and COFF too. */
struct pk_error *pk_object_open_for_counters(struct pk_object *object, const char *path);

#endif
