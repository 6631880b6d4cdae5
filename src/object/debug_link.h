/* debug_link.h - finding the file that a stripped binary's debug information was moved to. */
#ifndef PK_OBJECT_DEBUG_LINK_H
#define PK_OBJECT_DEBUG_LINK_H

#include "object/elf.h"

/*
 * Looks where debuggers do, by .gnu_debuglink and by build id, and passes over files of other
 * builds. The path lives as long as elf. NULL if there is none.
 */
const char *pk_find_debug_file(struct pk_elf *elf);

#endif
