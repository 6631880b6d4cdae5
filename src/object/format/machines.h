/* machines.h - processors by the names that compilers give them, as in "-arch arm64". */
#ifndef PK_OBJECT_FORMAT_MACHINES_H
#define PK_OBJECT_FORMAT_MACHINES_H

#include "object/object.h"

/* The name may go on as a target triple does. */
bool pk_is_machine_name(const char *name);

/* Whether the binary is for a processor of that family. */
bool pk_object_runs_on(const struct pk_object *object, const char *name);

/* What a universal binary calls its slice of that type and subtype, or NULL. */
const char *pk_slice_name(uint32_t type, uint32_t subtype);

#endif
